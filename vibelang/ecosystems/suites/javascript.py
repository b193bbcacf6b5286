"""Jest, Vitest, Mocha, Jasmine, Playwright, AVA, tap, tape and the runners of Node.js and Deno, in both languages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, part, text_of
from vibelang.ecosystems.suites import (
    Facts,
    Mark,
    MarkKind,
    Site,
    is_always,
    is_never,
    is_vacuous,
    reachable,
    row_count,
    squeezed,
)

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function", "function_declaration")
_SUITES = {"describe", "suite", "context", "xdescribe", "fdescribe", "xcontext"}
_TESTS = {"test", "it", "specify", "xit", "fit", "xtest", "xspecify"}
_HOOKS = {"before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll"}
_MODIFIERS: dict[str, MarkKind] = {
    **dict.fromkeys(
        ("skip", "todo", "fixme", "ignore", "xit", "xtest", "xspecify", "xdescribe", "xcontext"), "skipped"
    ),
    **dict.fromkeys(("only", "fit", "fdescribe"), "marked as `only`"),
    **dict.fromkeys(("failing", "fails", "fail"), "marked as expected to fail"),
    **dict.fromkeys(("skipIf", "runIf", "if", "todoIf"), "skipped on a condition"),
}
_NEUTRAL = {"each", "for", "concurrent", "serial", "sequential", "parallel", "shuffle", "cb"}
_FOUND = re.compile(
    r"(?:^|/)(?:_*tests?_*|specs?|e2e|testing)/|(?:^|[/._-])(?:tests?|spec|cy)\.\w+$|(?:^|/)test[-_]|-d\.ts$"
)
# Most tests start so, and knowing them at a glance halves the time that a file takes.
_PLAIN_TEST = re.compile(rb"""(?:it|test)\((["'])([^"'\\\n]*)\1, (?:async )?(?:function ?)?\(""")
_MAY_DECLARE = re.compile(rb"\b[xf]?(?:test|it|specify|describe|suite|context|skip|only|todo)")
_ASSERTER = re.compile(r"t+\d?|s*[a-z]\d?t\d?|\w*[tT]est|tap|plan")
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


class _Declaration(NamedTuple):
    title: str
    is_suite: bool
    body: Node | None
    marks: tuple[Mark, ...]
    tables: dict[str, int | None]


def sites(root: Node, path: str) -> Iterator[Site]:
    pending: list[tuple[Node, tuple[str, ...], tuple[Mark, ...]]] = [(root, (), ())]
    while pending:
        node, owners, marks = pending.pop()
        if node.type == "call_expression":
            if (plain := _PLAIN_TEST.match(node.text or b"")) and (
                callback := [node, *_arguments(node)][-1]
            ).type in _FUNCTIONS:
                body = callback.child_by_field_name("body")
                yield Site((*owners, plain[2].decode()), node, body, _inspect, is_test=True, marks=marks)
                continue
            if (declared := _declaration(node)) and not declared.is_suite:
                yield Site((*owners, declared.title), node, declared.body, _inspect, is_test=True, marks=marks)
                continue
            if declared and declared.body:
                own = (*declared.marks, *_leaving_marks(declared.body))
                marks += tuple(mark._replace(owner=declared.title) for mark in own)
                node, owners = declared.body, (*owners, declared.title)
            elif (name := _chain(node)[0][-1]) in _HOOKS:
                yield Site((*owners, name), node, node, _inspect, is_test=False)
        elif node.type == "program":
            marks = tuple(mark._replace(owner="the file") for mark in _leaving_marks(node))
            if not _FOUND.search(path):
                marks += (Mark("no longer where the test runner looks", 1, "the file"),)
        elif node.type == "if_statement":
            marks += (
                Mark("skipped" if is_never(part(node, "condition")) else "skipped on a condition", line_of(node)),
            )
        elif (function := node.child_by_field_name("value") or node).type in _FUNCTIONS and part(node, "name"):
            yield Site((part(node, "name"),), node, function.child_by_field_name("body"), _inspect, is_test=False)
        is_block = node.type in ("program", "statement_block", "export_statement", "lexical_declaration")
        for child in reversed(node.named_children):
            if is_block or _MAY_DECLARE.search(child.text or b""):
                inner = child.named_child(0) if child.type == "expression_statement" else None
                pending.append((inner or child, owners, marks))


def _chain(call: Node) -> tuple[list[str], dict[str, list[Node]]]:
    """The names in `test.skip.each(rows)(…)`, and the arguments that those on the way take."""
    names: list[str] = []
    given: dict[str, list[Node]] = {}
    node = call.child_by_field_name("function")
    while node and node.type in ("member_expression", "call_expression"):
        if node.type == "member_expression":
            names.append(part(node, "property"))
            node = node.child_by_field_name("object")
        else:
            inner = node.child_by_field_name("function")
            given[text_of(inner and (inner.child_by_field_name("property") or inner))] = _arguments(node)
            node = inner
    if node and node.type == "parenthesized_expression" and (chosen := re.search(r"(\w+)\.skip\b", text_of(node))):
        return [chosen[1], "if"], given
    return [text_of(node) if node and node.type in ("identifier", "this") else "", *reversed(names)], given


def _declaration(call: Node) -> _Declaration | None:
    arguments = _arguments(call)
    callback = next((each for each in arguments if each.type in _FUNCTIONS), None)
    if len(arguments) < 2 and not callback:
        return None
    names, given = _chain(call)
    is_titled = "string" in arguments[0].type
    if names[0] not in _SUITES | _TESTS:
        if not callback or not (names[0] == "Deno" or _ASSERTER.fullmatch(names[0])) or len(names) < 2:
            return None
        names = names[1:]  # `t.test`, `tap.skip`
    if not all(name in _SUITES or name in _TESTS or name in _MODIFIERS or name in _NEUTRAL for name in names):
        return None
    if not is_titled and (not callback or (names[-1] in _MODIFIERS and callback == arguments[0])):
        return None  # Playwright's `test.skip(condition, why)`
    kinds = [_MODIFIERS[name] for name in names if name in _MODIFIERS]
    if any(is_always(text_of(each)) for each in given.get("skipIf", ())):
        kinds = ["skipped"]
    marks = [Mark(kind, line_of(call)) for kind in kinds]
    marks += (mark for each in arguments if each.type == "object" for mark in _option_marks(each))
    rows = given.get("each") or given.get("for")
    tables = {"each": row_count(rows[0]) if rows else None} if "each" in names or "for" in names else {}
    title = "" if arguments[0] == callback else text_of(arguments[0])[1:-1] if is_titled else text_of(arguments[0])
    body = callback.child_by_field_name("body") if callback else call.child_by_field_name("arguments")
    return _Declaration(title, not _SUITES.isdisjoint(names), body, tuple(marks), tables)


def _option_marks(options: Node) -> Iterator[Mark]:
    """`{ skip: true }`"""
    for option in items_of(options):
        kind = _MODIFIERS.get((part(option, "key") or text_of(option)).strip("\"'"))
        value = option.child_by_field_name("value")
        if kind and not is_never(text_of(value)):
            is_fixed = kind != "skipped" or (value and (value.type == "string" or is_always(text_of(value))))
            yield Mark(kind if is_fixed else "skipped on a condition", line_of(option))


def _leaving_marks(block: Node) -> Iterator[Mark]:
    """Of the calls that stand in a file or a suite, and skip all of it."""
    for statement in block.named_children if re.search(rb"skip|fixme", block.text or b"") else ():
        call = statement.named_child(0) if statement.type == "expression_statement" else None
        if call and part(call, "function").endswith(("skip", "fixme")) and not _declaration(call):
            yield from (Mark(kind, line_of(call)) for kind in [_leaving(call, _chain(call)[0], False)] if kind)


def _leaving(call: Node, names: list[str], is_conditional: bool) -> MarkKind | None:
    if names == ["test", "fail"] and not _arguments(call):
        return "marked as expected to fail"
    is_context = len(names) == 2 and (names[0] in ("this", "ctx", "context") or _ASSERTER.fullmatch(names[0]))
    if names not in (["pending"], ["skip"]) and not (is_context and names[1] in ("skip", "todo", "fixme")):
        return None
    if len(names) == 1 and any(each.type != "string" for each in _arguments(call)):
        return None
    conditions = [each for each in _arguments(call)[:1] if "string" not in each.type and not is_always(text_of(each))]
    return "skipped on a condition" if is_conditional or conditions else "skipped"


def _inspect(site: Site) -> Facts:
    declared = _declaration(site.node) if site.is_test else None
    facts = Facts(marks=list(declared.marks), tables=declared.tables) if declared else Facts()
    subtests: list[tuple[int, str]] = []
    callback = site.body and site.body.parent
    unpacked = (
        re.findall(r"\w+", taken) if callback and (taken := part(callback, "parameters")).startswith("({") else ()
    )
    # A function that declares tests is no part of them.
    leave_out = None if declared else lambda node: node.type == "call_expression" and bool(_declaration(node))
    for node, is_conditional in reachable(site.body, leave_out):
        if node.type == "throw_statement" and is_conditional:
            facts.assertions.append(squeezed(node))
        elif node.type == "arguments":  # `.catch(t.fail)`
            passed = (each for each in node.named_children if each.type == "member_expression")
            facts.assertions += (text for text in map(squeezed, passed) if text in ("t.fail", "t.error", "assert.fail"))
        elif node.type == "member_expression" and part(node, "property") == "should":
            facts.assertions.append(squeezed(_whole(node)))
        elif node.type == "call_expression":
            names, given = _chain(node)
            if inner := _declaration(node):
                subtests.append((node.end_byte, inner.title))
                facts.marks += (mark._replace(owner=inner.title) for mark in inner.marks)
            elif kind := _leaving(node, names, is_conditional):
                owner = next((title for end, title in reversed(subtests) if node.start_byte < end), "")
                facts.marks.append(Mark(kind, line_of(node), owner))
            elif _asserts(node, ["t", *names] if names[0] in unpacked else names, bool(given)):
                facts.assertions += [] if is_vacuous(_arguments(node)) else [squeezed(_whole(node))]
                facts.guards += [_CALLBACK] if names[-1] in ("error", "ifError") else []
                facts.implied += bool(_WITH_MESSAGE.search(text_of(_whole(node))))
            elif len(names) == 1 and names != ["expect"]:
                facts.calls.append((names[0], squeezed(node)))
    return facts


def _asserts(call: Node, names: list[str], is_chained: bool) -> bool:
    if is_chained:
        return names[-1] == "expect"  # `request(app).get("/").expect(200)`
    if names[-1] in ("expect", "expectTypeOf") or names in (["expect", "soft"], ["expect", "poll"]):
        return _whole(call) != call  # without a matcher it checks nothing
    if "assert" in names and names[0] != "console":
        return names[-1] not in _NO_CLAIM  # tape's users often call the test itself `assert`
    if len(names) == 1:
        return bool(_IMPORTED.fullmatch(names[0]))
    return len(names) == 2 and bool(_ASSERTER.fullmatch(names[0]) and _ASSERTING.fullmatch(names[1]))


def _whole(node: Node) -> Node:
    """From `expect(x)` to `expect(x).not.toBe(1)`."""
    while (outer := node.parent) and outer.type in ("member_expression", "call_expression"):
        node = outer
    return node


def _arguments(call: Node) -> list[Node]:
    return items_of(call.child_by_field_name("arguments"))
