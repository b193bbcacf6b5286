"""pytest and unittest."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from tree_sitter import Node

from vibelang.ecosystems import name_of
from vibelang.ecosystems.source import items_of, line_of, part, text_of, walk
from vibelang.ecosystems.suites import CHECKING_NAME, Facts, Mark, MarkKind, Site, is_vacuous, row_count, squeezed
from vibelang.ecosystems.suites.flow import is_always, is_never, reachable
from vibelang.ecosystems.suites.python_idle import always_holds, is_idle

_ASSERTING = re.compile(r"assert(?:[A-Z_]\w*)?|fail(?:If\w*|Unless\w*)?|raises\w*|warns|deprecated_call")
_MAY_MARK = re.compile(rb"(?i)skip|xfail|__test__|pytestmark|^del |^import pytest as")
_UNSEARCHED = re.compile(r"(?:^|/)(?:\.[^/]+|build|dist|venv)/")
_HELPER_OWNERS = {"", "self", "cls", "super()", "helpers", "utils"}
_COMPOUND = ("if_statement", "else_clause", "elif_clause", "try_statement", "with_statement", "block")
Aliases = dict[str, MarkKind]


def sites(root: Node, path: str) -> Iterator[Site]:
    name = name_of(path)
    is_found = (name.startswith("test") or name.endswith("_test.py")) and not _UNSEARCHED.search(path)
    return _sites(root, (), () if is_found else (Mark("no longer where the test runner looks", 1, name),), {})


def _sites(block: Node, owners: tuple[str, ...], marks: tuple[Mark, ...], aliases: Aliases) -> Iterator[Site]:
    definitions = []
    for node, is_conditional in _statements(block):
        if node.type in ("function_definition", "class_definition", "decorated_definition"):
            definitions.append((node, is_conditional))
        elif _MAY_MARK.search(node.text or b""):
            marks += tuple(_block_marks(node, is_conditional, ".".join(owners) or "the file", aliases))
    inspect = partial(_inspect, aliases)
    for node, is_conditional in _unshadowed(definitions):
        definition = node.child_by_field_name("definition") or node
        name, body = part(definition, "name"), definition.child_by_field_name("body")
        own = (*marks, Mark("skipped on a condition", line_of(node))) if is_conditional else marks
        own += (Mark("skipped", line_of(node)),) if f"{name}.__test__" in aliases else ()
        if definition.type == "function_definition":
            is_test = name.startswith("test") and not any(
                _callee(each).endswith("fixture") for each in _decorators(node)
            )
            yield Site((*owners, name), node, body, inspect, is_test=is_test, marks=own if is_test else ())
        elif body and len(owners) < 20:
            own += tuple(mark._replace(owner=name) for mark in _decorator_marks(node, aliases))
            if re.search("Mixin|Base", name):  # its tests run where it is inherited
                own = tuple(mark for mark in own if mark.kind != "no longer where the test runner looks")
            elif part(definition, "superclasses") in ("", "()", "(object)") and not _is_collected(name, body):
                own += (Mark("no longer where the test runner looks", line_of(node), name),)
            yield from _sites(body, (*owners, name), own, aliases)


def _is_collected(name: str, body: Node) -> bool:
    """pytest passes over a class with a constructor."""
    return name.startswith("Test") and all(part(each, "name") != "__init__" for each in body.named_children)


def _unshadowed(definitions: list[tuple[Node, bool]]) -> Iterable[tuple[Node, bool]]:
    """A later definition of a name takes the place of an earlier one, whose tests then never run."""
    live = {}
    for node, is_conditional in definitions:
        name = part(node.child_by_field_name("definition") or node, "name")
        live[name, node.start_byte if is_conditional else None] = node, is_conditional
    return live.values()


def _statements(block: Node) -> Iterator[tuple[Node, bool]]:
    pending = [(child, False) for child in reversed(block.named_children)]
    while pending:
        node, is_conditional = pending.pop()
        if node.type in (*_COMPOUND, "except_clause"):
            condition = part(node, "condition")
            is_conditional = (
                is_conditional or node.type == "except_clause" or bool(condition and not is_always(condition))
            )
            pending += [(child, is_conditional) for child in reversed(node.named_children)]
        else:
            yield node, is_conditional


def _block_marks(statement: Node, is_conditional: bool, owner: str, aliases: Aliases) -> Iterator[Mark]:
    """What a statement of a module or a class does to all of its tests."""
    if statement.type == "delete_statement":
        aliases.update({f"{name}.__test__": "skipped" for name in re.findall(r"\w+", text_of(statement))[1:]})
    elif statement.type.startswith("import_"):
        for name, alias in re.findall(r"\b(pytest|skip) as (\w+)", text_of(statement)):
            aliases[f"{alias}.skip" if name == "pytest" else alias] = "skipped"
    for node in items_of(statement)[:1]:
        target, value = part(node, "left"), node.child_by_field_name("right")
        kinds: list[MarkKind | None] = []
        if target == "__test__":
            kinds = ["skipped" if is_never(text_of(value)) else None]
        elif target == "pytestmark" and value:
            kinds = [
                _marker(each, aliases) for each in (items_of(value) if value.type in ("list", "tuple") else [value])
            ]
        elif target.endswith(".__test__") and is_never(text_of(value)):
            aliases[target] = "skipped"
        elif value and "importorskip" in _callee(value):
            kinds = ["skipped on a condition"]
        elif value and (kind := _marker(value, aliases)):
            aliases[target] = kind
        elif node.type == "call":
            kinds = [_leaving(_callee(node), is_conditional)]
        yield from (Mark(kind, line_of(node), owner) for kind in kinds if kind)


def _inspect(aliases: Aliases, site: Site) -> Facts:
    facts = Facts(marks=list(_decorator_marks(site.node, aliases)))
    for decorator in _decorators(site.node):
        if _callee(decorator).endswith("parametrize"):
            names, *rows = _arguments(decorator)[:2] or [decorator]
            facts.tables[squeezed(names)] = row_count(rows[0]) if rows else None
    for node, is_conditional in reachable(site.body, is_idle):
        if node.type == "assert_statement":
            if not always_holds(claim := node.named_children[0]):
                facts.assertions.append(squeezed(claim))
                facts.joined += text_of(claim).count(" and ")
        elif node.type == "raise_statement" and text_of(node).endswith("SkipTest"):
            facts.marks.append(Mark("skipped on a condition" if is_conditional else "skipped", line_of(node)))
        elif node.type == "call":
            name = (callee := _callee(node)).rpartition(".")[2]
            facts.implied += name.endswith("Regex") or any(part(each, "name") == "match" for each in _arguments(node))
            if kind := _leaving("skip" if aliases.get(callee) == "skipped" else callee, is_conditional):
                facts.marks.append(Mark(kind, line_of(node)))
            elif name == "AssertionError" or (_ASSERTING.fullmatch(name) and callee != name):
                facts.assertions += [] if is_vacuous(_arguments(node)) else [squeezed(node)]
            elif _ASSERTING.fullmatch(name) and not name.startswith("assert"):
                facts.assertions.append(squeezed(node))
            elif callee.rpartition(".")[0] in _HELPER_OWNERS or CHECKING_NAME.match(name):
                facts.calls.append((name, squeezed(node)))
    return facts


def _decorator_marks(definition: Node, aliases: Aliases) -> Iterator[Mark]:
    for decorator in _decorators(definition):
        if kind := _marker(decorator, aliases):
            yield Mark(kind, line_of(decorator))
        elif _callee(decorator).endswith("parametrize") and _MAY_MARK.search(decorator.text or b""):
            for option in (each for each in walk(decorator) if part(each, "name") == "marks"):
                row = option.parent.named_children[0] if option.parent else option
                value = option.named_children[-1]
                kinds = (_marker(each, aliases) for each in (items_of(value) if value.type == "list" else [value]))
                yield from (Mark(kind, line_of(option), text_of(row)[:60]) for kind in kinds if kind)


def _marker(node: Node, aliases: Aliases) -> MarkKind | None:
    callee, arguments = _callee(node), _arguments(node)
    name = callee.rpartition(".")[2]
    given = [each for each in arguments if each.type != "keyword_argument" or part(each, "name") == "condition"]
    condition = (part(given[0], "value") or text_of(given[0])) if given else "True"
    if name in ("xfail", "expectedFailure"):
        return "marked as expected to fail" if is_always(condition) else "expected to fail on a condition"
    if (
        name == "skip"
        or (name.lower() == "skipif" and is_always(condition))
        or (name == "skipUnless" and is_never(condition))
    ):
        return "skipped"
    return aliases.get(callee) or ("skipped on a condition" if name.startswith("skip") else None)


def _leaving(callee: str, is_conditional: bool) -> MarkKind | None:
    """What a call does that ends the test at once."""
    if callee in ("pytest.skip", "skip") or callee.endswith(("skipTest", "SkipTest")):
        return "skipped on a condition" if is_conditional else "skipped"
    if callee in ("pytest.xfail", "xfail"):
        return "expected to fail on a condition" if is_conditional else "marked as expected to fail"
    return "skipped on a condition" if callee.endswith("importorskip") else None


def _decorators(definition: Node) -> list[Node]:
    children = definition.named_children if definition.type == "decorated_definition" else ()
    return [each.named_children[0] for each in children if each.type == "decorator"]


def _callee(node: Node) -> str:
    return (
        part(node, "function")
        if node.type == "call"
        else text_of(node)
        if node.type in ("attribute", "identifier")
        else ""
    )


def _arguments(call: Node) -> list[Node]:
    return items_of(call.child_by_field_name("arguments"))
