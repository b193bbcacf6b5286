"""Python assertions that cannot fail a test."""

import re

from tree_sitter import Node

from vibelang.ecosystems.source import items_of, part, text_of
from vibelang.ecosystems.suites.flow import is_always

_BROAD = r"\b(?:AssertionError|Exception|BaseException)\b"
_SILENT = r"(?:pass|continue|return|\.\.\.)$|print\(|log\w*\.\w+\("


def always_holds(claim: Node) -> bool:
    """`True`, `x or True`, `1 == 1`, a string, or the tuple in `assert (x, "why")`."""
    parts = items_of(claim)
    if claim.type == "boolean_operator" and part(claim, "operator") == "or":
        return any(is_always(text_of(each)) for each in parts)
    if claim.type == "comparison_operator":
        return bool(re.fullmatch(r"(\d+|True) (?:==|is) \1", text_of(claim)))
    if claim.type == "string":
        return any(each.type == "string_content" for each in parts)
    return bool(parts) if claim.type == "tuple" else is_always(text_of(claim))


def is_idle(node: Node) -> bool:
    """A function that nothing calls, or a block whose failed assertions nobody hears of."""
    if node.type not in ("function_definition", "block") or not (outer := node.parent):
        return False
    if node.type == "function_definition":
        is_local = outer.type == "block" and outer.parent and outer.parent.type == "function_definition"
        return bool(is_local) and text_of(outer).count(part(node, "name")) == 1 and "locals()" not in text_of(outer)
    if outer.type == "with_statement":
        return bool(re.search(rf"\bsuppress\([^)]*{_BROAD}", text_of(outer.named_children[0])))
    return outer.type == "try_statement" and any(map(_swallows, outer.named_children[1:]))


def _swallows(clause: Node) -> bool:
    if clause.type != "except_clause":
        return False
    *caught, handler = items_of(clause)
    is_broad = not caught or bool(re.search(_BROAD, text_of(caught[0])))
    return is_broad and all(re.match(_SILENT, text_of(each)) for each in items_of(handler))
