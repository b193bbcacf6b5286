"""The calls that declare a test or a suite in JavaScript, or that skip one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, part, text_of
from vibelang.ecosystems.suites import Mark, MarkKind, row_count
from vibelang.ecosystems.suites.flow import is_always, is_never

FUNCTIONS = ("arrow_function", "function_expression", "generator_function", "function_declaration")
_SUITES = {"describe", "suite", "context", "xdescribe", "fdescribe", "xcontext"}
_TESTS = {"test", "it", "specify", "xit", "fit", "xtest", "xspecify"}
_MODIFIERS: dict[str, MarkKind] = {
    **dict.fromkeys(
        ("skip", "todo", "fixme", "ignore", "xit", "xtest", "xspecify", "xdescribe", "xcontext"), "skipped"
    ),
    **dict.fromkeys(("only", "fit", "fdescribe"), "marked as `only`"),
    **dict.fromkeys(("failing", "fails", "fail"), "marked as expected to fail"),
    **dict.fromkeys(("skipIf", "runIf", "if", "todoIf"), "skipped on a condition"),
}
_NEUTRAL = {"each", "for", "concurrent", "serial", "sequential", "parallel", "shuffle", "cb"}
TEST_OBJECT = re.compile(r"t+\d?|s*[a-z]\d?t\d?|\w*[tT]est|tap|plan")


class Declaration(NamedTuple):
    title: str
    is_suite: bool
    body: Node | None
    marks: tuple[Mark, ...]
    tables: dict[str, int | None]


def chain_of(call: Node) -> tuple[list[str], dict[str, list[Node]]]:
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
            given[text_of(inner and (inner.child_by_field_name("property") or inner))] = arguments_of(node)
            node = inner
    if node and node.type == "parenthesized_expression" and (chosen := re.search(r"(\w+)\.skip\b", text_of(node))):
        return [chosen[1], "if"], given
    return [text_of(node) if node and node.type in ("identifier", "this") else "", *reversed(names)], given


def declaration_in(call: Node) -> Declaration | None:
    arguments = arguments_of(call)
    callback = next((each for each in arguments if each.type in FUNCTIONS), None)
    if len(arguments) < 2 and not callback:
        return None
    names, given = chain_of(call)
    is_titled = "string" in arguments[0].type
    if names[0] not in _SUITES | _TESTS:
        if not callback or not (names[0] == "Deno" or TEST_OBJECT.fullmatch(names[0])) or len(names) < 2:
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
    return Declaration(title, not _SUITES.isdisjoint(names), body, tuple(marks), tables)


def _option_marks(options: Node) -> Iterator[Mark]:
    """`{ skip: true }`"""
    for option in items_of(options):
        kind = _MODIFIERS.get((part(option, "key") or text_of(option)).strip("\"'"))
        value = option.child_by_field_name("value")
        if kind and not is_never(text_of(value)):
            is_fixed = kind != "skipped" or (value and (value.type == "string" or is_always(text_of(value))))
            yield Mark(kind if is_fixed else "skipped on a condition", line_of(option))


def leaving_marks(block: Node) -> Iterator[Mark]:
    """Of the calls that stand in a file or a suite, and skip all of it."""
    for statement in block.named_children if re.search(rb"skip|fixme", block.text or b"") else ():
        call = statement.named_child(0) if statement.type == "expression_statement" else None
        if call and part(call, "function").endswith(("skip", "fixme")) and not declaration_in(call):
            yield from (Mark(kind, line_of(call)) for kind in [leaving(call, chain_of(call)[0], False)] if kind)


def leaving(call: Node, names: list[str], is_conditional: bool) -> MarkKind | None:
    if names == ["test", "fail"] and not arguments_of(call):
        return "marked as expected to fail"
    is_context = len(names) == 2 and (names[0] in ("this", "ctx", "context") or TEST_OBJECT.fullmatch(names[0]))
    if names not in (["pending"], ["skip"]) and not (is_context and names[1] in ("skip", "todo", "fixme")):
        return None
    if len(names) == 1 and any(each.type != "string" for each in arguments_of(call)):
        return None
    conditions = [each for each in arguments_of(call)[:1] if "string" not in each.type and not is_always(text_of(each))]
    return "skipped on a condition" if is_conditional or conditions else "skipped"


def arguments_of(call: Node) -> list[Node]:
    return items_of(call.child_by_field_name("arguments"))
