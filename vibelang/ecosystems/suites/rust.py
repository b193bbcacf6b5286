"""Rust's `#[test]`, and the attributes and macros that build on it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, parse, part, text_of
from vibelang.ecosystems.suites import CHECKING_NAME, Facts, Mark, MarkKind, Site, squeezed
from vibelang.ecosystems.suites.flow import reachable

_TEST = re.compile(r"(?:\w+::)*(?:\w+_test|test|rstest|test_case|quickcheck)\b|cfg_attr\(.*,(?:\w+::)*\w*test\)")
_ASSERTING = re.compile(r"(?:debug_|prop_|const_)?assert(?:_eq|_ne|_matches)?|panic|unreachable")
_VACUOUS = re.compile(r'(?s)\(\s*(?:true|true, ?true|1, ?1|true \|\| .*|[^{"]* \|\| true)\s*(?:,\s*(?:".*)?)?\)')


class _Block(NamedTuple):
    node: Node
    owners: tuple[str, ...]
    marks: tuple[Mark, ...]
    is_for_tests: bool


def sites(root: Node, path: str) -> Iterator[Site]:
    pending = [_Block(root, (), (), bool(re.search(r"(?:^|/)tests?(?:/|\.rs$)", path)))]
    while pending:
        block = pending.pop()
        attributes: list[Node] = []
        for node in items_of(block.node):
            if node.type == "inner_attribute_item":
                block = block._replace(marks=block.marks + _marks([node], "::".join(block.owners) or "the file"))
            elif node.type == "attribute_item":
                attributes.append(node)
            else:
                found, attributes = _item(node, attributes, block), []
                if isinstance(found, Site):
                    yield found
                elif found:
                    pending.append(found)


def _item(node: Node, attributes: list[Node], block: _Block) -> Site | _Block | None:
    name, body = (*block.owners, part(node, "name")), node.child_by_field_name("body")
    written = [_content(text_of(each)) for each in attributes]
    if node.type == "mod_item":
        is_gated = any(re.match(r"cfg\((?:all\()?test\b", each) for each in written)
        if body:
            return _Block(body, name, block.marks + _marks(attributes, name[-1]), block.is_for_tests or is_gated)
        if is_gated and "test" in name[-1]:  # without this line, the tests in the module's file do not run
            return Site(
                (*block.owners, f"mod {name[-1]}"), node, None, _inspect, is_test=True, marks=_marks(attributes)
            )
    elif node.type in ("function_item", "macro_definition"):
        if any(map(_TEST.match, written)) or (not body and re.search(r"#\[test\]|quickcheck!", text_of(node))):
            return Site(name, node, body or node, _inspect, is_test=True, marks=block.marks + _marks(attributes))
        if block.is_for_tests:
            return Site(name, node, body or node, _inspect, is_test=False)
    elif inner := _declared_in_macro(node):
        return _Block(inner, block.owners, block.marks + _marks(attributes), True)
    return None


def _declared_in_macro(node: Node) -> Node | None:
    """The grammar sees only tokens in `proptest! { #[test] fn … }`, so they are parsed again, on the same lines."""
    call = node.named_child(0) if node.type == "expression_statement" else node
    if not call or call.type != "macro_invocation":
        return None
    items = text_of(tokens := call.named_children[-1])[1:-1]
    if part(call, "macro").endswith("quickcheck"):  # it makes a test of each function
        items = re.sub(r"(?m)^([ \t]*)fn ", r"\1#[test] fn ", items)
    return parse("rust", "\n" * tokens.start_point[0] + items) if "#[test]" in items else None


def _content(attribute: str) -> str:
    return "".join(attribute.split()).removeprefix("#").removeprefix("!")[1:-1]


def _marks(attributes: list[Node], owner: str = "") -> tuple[Mark, ...]:
    return tuple(Mark(kind, line_of(each), owner) for each in attributes if (kind := _kind(_content(text_of(each)))))


def _kind(attribute: str) -> MarkKind | None:
    if re.match(r"ignore\b|cfg\((?:all\(test,)?(?:any\(\)|false|FALSE|not\(test\))\)", attribute):
        return "skipped"
    if attribute.startswith("should_panic"):
        return "expected to panic"
    is_gated = attribute.startswith("cfg(") and attribute != "cfg(test)"
    return "skipped on a condition" if is_gated or re.match(r"cfg_attr\(.*,ignore\b", attribute) else None


def _inspect(site: Site) -> Facts:
    facts = Facts()
    for node, _ in reachable(site.body):
        if node.type == "macro_invocation":
            _note(facts, part(node, "macro"), node.named_children[-1])
        elif node.type == "call_expression":
            name = re.split(r"\.|::(?!<)", part(node, "function"))[-1].partition("::")[0]
            if name in ("unwrap_err", "expect_err"):
                facts.assertions.append(squeezed(node))
            elif name in ("unwrap", "expect"):
                facts.implied += 1
            elif "." not in part(node, "function") or CHECKING_NAME.match(name):
                facts.calls.append((name, squeezed(node)))
        elif node.type == "try_expression":
            facts.implied += 1
        elif node.type == "token_tree":
            tokens = node.children
            for word, bang, rest in zip(tokens, tokens[1:], tokens[2:], strict=False):
                if bang.type == "!" and word.type == "identifier" and rest.type == "token_tree":
                    _note(facts, text_of(word), rest)
                elif text_of(word) == "#" and site.is_test and site.node.type == "macro_definition":
                    kind = _kind(_content(text_of(bang)))
                    facts.marks += [Mark(kind, line_of(word))] if kind else []
    return facts


def _note(facts: Facts, macro: str, tokens: Node) -> None:
    name, text = macro.rpartition("::")[2], f"{macro}!{squeezed(tokens)}"
    if not _ASSERTING.fullmatch(name):
        facts.calls.append((name, text))
    elif not _VACUOUS.fullmatch(text_of(tokens)):
        facts.assertions.append(text)
