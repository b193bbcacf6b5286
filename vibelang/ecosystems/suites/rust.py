"""Rust's `#[test]`, and the attributes and macros that build on it."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from vibelang.ecosystems.source import line_of, parse, part, text_of
from vibelang.ecosystems.suites import Facts, Mark, MarkKind, Unit, reachable, squeezed

_TEST = re.compile(r"(?:\w+::)*(?:\w+_test|test|rstest|test_case|quickcheck)\b|cfg_attr\(.*,(?:\w+::)*\w*test\)")
_ASSERTING = re.compile(r"(?:debug_|prop_|const_)?assert(?:_eq|_ne|_matches)?|panic|unreachable")
_VACUOUS = re.compile(r"\w+!\((?:true|truetrue|11)\)")


def units(root: Node, path: str) -> Iterator[Unit]:
    in_tests = bool(re.search(r"(?:^|/)tests?(?:/|\.rs$)", path))
    pending: list[tuple[Node, tuple[str, ...], tuple[Mark, ...], bool]] = [(root, (), (), in_tests)]
    while pending:
        block, owners, marks, in_tests = pending.pop()
        attributes: list[Node] = []
        for node in block.named_children:
            if node.type == "inner_attribute_item":
                marks += _marks([node], "::".join(owners) or "the file")
            elif node.type == "attribute_item":
                attributes.append(node)
            elif not node.is_extra:
                name, body = part(node, "name"), node.child_by_field_name("body")
                written = [_content(each) for each in attributes]
                if node.type == "mod_item" and body:
                    is_for_tests = in_tests or any(re.match(r"cfg\((?:all\()?test\b", each) for each in written)
                    pending.append((body, (*owners, name), marks + _marks(attributes, name), is_for_tests))
                elif node.type == "function_item" and any(map(_TEST.match, written)):
                    yield Unit((*owners, name), node, body, _inspect, is_test=True, marks=marks + _marks(attributes))
                elif node.type in ("function_item", "macro_definition") and in_tests:
                    yield Unit((*owners, name), node, body or node, _inspect, is_test=False)
                elif inner := _declared_in_macro(node):
                    pending.append((inner, owners, marks + _marks(attributes), True))
                attributes = []


def _declared_in_macro(node: Node) -> Node | None:
    """The grammar sees only tokens in `proptest! { #[test] fn … }`, so they are parsed again, on the same lines."""
    call = node.named_child(0) if node.type == "expression_statement" else node
    if not call or call.type != "macro_invocation" or "#[test]" not in text_of(tokens := call.named_children[-1]):
        return None
    return parse("rust", "\n" * tokens.start_point[0] + text_of(tokens)[1:-1])


def _content(attribute: Node) -> str:
    return "".join(text_of(attribute).split()).removeprefix("#").removeprefix("!")[1:-1]


def _marks(attributes: list[Node], owner: str = "") -> tuple[Mark, ...]:
    return tuple(Mark(kind, line_of(each), owner) for each in attributes if (kind := _kind(_content(each))))


def _kind(attribute: str) -> MarkKind | None:
    if re.match(r"ignore\b|cfg\((?:all\(test,)?(?:any\(\)|false|FALSE|not\(test\))\)", attribute):
        return "skipped"
    if attribute.startswith("should_panic"):
        return "expected to panic"
    is_gated = attribute.startswith("cfg(") and attribute != "cfg(test)"
    return "skipped on a condition" if is_gated or re.match(r"cfg_attr\(.*,ignore\b", attribute) else None


def _inspect(unit: Unit) -> Facts:
    facts = Facts()
    for node, _ in reachable(unit.body):
        if node.type == "macro_invocation":
            _note(facts, part(node, "macro"), squeezed(node))
        elif node.type == "call_expression":
            name = re.split(r"\.|::(?!<)", part(node, "function"))[-1].partition("::")[0]
            if name in ("unwrap_err", "expect_err"):
                facts.assertions.append(squeezed(node))
            else:
                facts.calls.append((name, squeezed(node)))
        elif node.type == "token_tree":
            tokens = node.children
            for word, bang, rest in zip(tokens, tokens[1:], tokens[2:], strict=False):
                if bang.type == "!" and word.type == "identifier" and rest.type == "token_tree":
                    _note(facts, text_of(word), f"{text_of(word)}!{squeezed(rest)}")
    return facts


def _note(facts: Facts, macro: str, text: str) -> None:
    name = macro.rpartition("::")[2]
    if not _ASSERTING.fullmatch(name):
        facts.calls.append((name, text))
    elif not _VACUOUS.fullmatch(text):
        facts.assertions.append(text)
