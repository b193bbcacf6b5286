"""Jest, Vitest, Mocha, Jasmine, Playwright, AVA, tap, tape and the runners of Node.js and Deno, in both languages."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, part, text_of
from vibelang.ecosystems.suites import Facts, Mark, Site, is_vacuous, squeezed
from vibelang.ecosystems.suites.flow import is_never, reachable, up_to_return
from vibelang.ecosystems.suites.javascript_calls import (
    FUNCTIONS,
    TEST_OBJECT,
    arguments_of,
    chain_of,
    declaration_in,
    leaving,
    leaving_marks,
)

_HOOKS = {"before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll"}
_FOUND = re.compile(
    r"(?:^|/)(?:_*tests?_*|specs?|e2e|testing)/|(?:^|[/._-])(?:tests?|spec|cy)\.\w+$|(?:^|/)test[-_]|-d\.ts$"
)
# Most tests start so, and they are known at a glance.
_PLAIN_TEST = re.compile(rb"""(?:it|test)\((["'])([^"'\\\n]*)\1, (?:async )?(?:function ?)?\(""")
_MAY_DECLARE = re.compile(rb"\b[xf]?(?:test|it|specify|describe|suite|context|skip|only|todo)")
_ASSERTING = re.compile(
    r"(?i)(?:not|doesNot|is|deep|strict|loose)*(?:equals?|same|ok|match\w*|has\w*|throws?(?:Async)?"
    r"|rejects?|resolves?)|is|not|isNot|true|false|truthy|falsy|type|error|ifError|fail|like|regex|snapshot"
)
_IMPORTED = re.compile(
    r"(?:not|doesNot)?(?:[dD]eep|[sS]trict)*(?:[eE]qual|ok|[tT]hrows?|[rR]ejects?|same)|ifError|fail"
)
_NO_CLAIM = {"end", "plan", "pass", "comment", "teardown", "timeoutAfter", "test"}
_CALLBACK = r"\(err\w*(?:, ?\w+)*\) ?(?:=>|\{)|\berr\w* =>"
_WITH_MESSAGE = re.compile(r"^[\w.]*(?:throws|rejects|doesNotThrow|resolves)\(|\.toThrow\w*\([^)]")


def sites(root: Node, path: str) -> Iterator[Site]:
    pending: list[tuple[Node, tuple[str, ...], tuple[Mark, ...]]] = [(root, (), ())]
    while pending:
        node, owners, marks = pending.pop()
        if node.type == "call_expression":
            plain = _PLAIN_TEST.match(node.text or b"")
            if plain and (callback := [node, *arguments_of(node)][-1]).type in FUNCTIONS:
                body = callback.child_by_field_name("body")
                yield Site((*owners, plain[2].decode()), node, body, _inspect, is_test=True, marks=marks)
                continue
            if (declared := declaration_in(node)) and not declared.is_suite:
                yield Site((*owners, declared.title), node, declared.body, _inspect, is_test=True, marks=marks)
                continue
            if declared and declared.body:
                own = (*declared.marks, *leaving_marks(declared.body))
                marks += tuple(mark._replace(owner=declared.title) for mark in own)
                node, owners = declared.body, (*owners, declared.title)
            elif (name := chain_of(node)[0][-1]) in _HOOKS:
                yield Site((*owners, name), node, node, _inspect, is_test=False)
        elif node.type == "program":
            marks = tuple(mark._replace(owner="the file") for mark in leaving_marks(node))
            if not _FOUND.search(path):
                marks += (Mark("no longer where the test runner looks", 1, "the file"),)
        elif node.type == "if_statement":
            marks += (
                Mark("skipped" if is_never(part(node, "condition")) else "skipped on a condition", line_of(node)),
            )
        elif (function := node.child_by_field_name("value") or node).type in FUNCTIONS and part(node, "name"):
            yield Site((part(node, "name"),), node, function.child_by_field_name("body"), _inspect, is_test=False)
        is_block = node.type in ("program", "statement_block", "export_statement", "lexical_declaration")
        for child in reversed(_live(node)):
            if is_block or _MAY_DECLARE.search(child.text or b""):
                inner = child.named_child(0) if child.type == "expression_statement" else None
                pending.append((inner or child, owners, marks))


def _live(node: Node) -> list[Node]:
    """No test after a `return` is declared, but a function is."""
    children = node.named_children
    if node.type != "statement_block":
        return children
    run = up_to_return(children)
    return run + [each for each in children[len(run) :] if each.type == "function_declaration"]


def _is_swallowed(node: Node) -> bool:
    """The body of a `try` whose failed assertions nobody hears of."""
    clause = node.next_named_sibling if node.type == "statement_block" else None
    if not clause or clause.type != "catch_clause":
        return False
    return all(text_of(each).startswith("console.") for each in items_of(clause.child_by_field_name("body")))


def _inspect(site: Site) -> Facts:
    declared = declaration_in(site.node) if site.is_test else None
    facts = Facts(marks=list(declared.marks), tables=declared.tables) if declared else Facts()
    subtests: list[tuple[int, str]] = []
    parameters = part(site.body.parent, "parameters") if site.body and site.body.parent else ""
    unpacked = re.findall(r"\w+", parameters) if parameters.startswith("({") else ()  # `({ equal }) => …`

    def leave_out(node: Node) -> bool:
        """A function that declares tests is no part of them."""
        return _is_swallowed(node) or (not declared and node.type == "call_expression" and bool(declaration_in(node)))

    for node, is_conditional in reachable(site.body, leave_out):
        if node.type == "throw_statement" and is_conditional:
            facts.assertions.append(squeezed(node))
        elif node.type == "arguments":  # `.catch(t.fail)`
            passed = (each for each in node.named_children if each.type == "member_expression")
            facts.assertions += (text for text in map(squeezed, passed) if text in ("t.fail", "t.error", "assert.fail"))
        elif node.type == "member_expression" and part(node, "property") == "should":
            facts.assertions.append(squeezed(_whole(node)))
        elif node.type == "call_expression":
            names, given = chain_of(node)
            if inner := declaration_in(node):
                subtests.append((node.end_byte, inner.title))
                facts.marks += (mark._replace(owner=inner.title) for mark in inner.marks)
            elif kind := leaving(node, names, is_conditional):
                owner = next((title for end, title in reversed(subtests) if node.start_byte < end), "")
                facts.marks.append(Mark(kind, line_of(node), owner))
            elif _asserts(node, ["t", *names] if names[0] in unpacked else names, bool(given)):
                facts.assertions += [] if is_vacuous(arguments_of(node)) else [squeezed(_whole(node))]
                facts.guards += [_CALLBACK] if names[-1] in ("error", "ifError") else []
                facts.implied += bool(_WITH_MESSAGE.search(text_of(_whole(node))))
            elif len(names) == 1 and names != ["expect"]:
                facts.calls.append((names[0], squeezed(node)))
    return facts


def _asserts(call: Node, names: list[str], is_chained: bool) -> bool:
    if is_chained:
        return names[-1] == "expect"  # `request(app).get("/").expect(200)`
    if names[-1] in ("expect", "expectTypeOf") or names in (["expect", "soft"], ["expect", "poll"]):
        whole = _whole(call)  # without a matcher that is called, it checks nothing
        return whole != call and not re.fullmatch(r"to[A-Z]\w*|not|resolves|rejects", part(whole, "property"))
    if "assert" in names and names[0] != "console":
        return names[-1] not in _NO_CLAIM  # tape's users often call the test itself `assert`
    if len(names) == 1:
        return bool(_IMPORTED.fullmatch(names[0]))
    return len(names) == 2 and bool(TEST_OBJECT.fullmatch(names[0]) and _ASSERTING.fullmatch(names[1]))


def _whole(node: Node) -> Node:
    """From `expect(x)` to `expect(x).not.toBe(1)`."""
    while (outer := node.parent) and outer.type in ("member_expression", "call_expression"):
        node = outer
    return node
