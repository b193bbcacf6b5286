"""The long functions of a source file."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct
from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, part, text_of

_FUNCTIONS = {
    *("function_definition", "function_declaration", "generator_function_declaration", "function_expression"),
    *("generator_function", "arrow_function", "method_definition", "method_declaration", "func_literal"),
    *("function_item", "method", "singleton_method"),
}
_OWNERS = {"class_definition", "class_declaration", "class", "impl_item", "trait_item", "mod_item", "module"}
# Their callbacks hold tests, as a class holds methods.
_SUITES = ("describe", "suite", "context", "test.describe")


class Function(Struct, frozen=True):
    name: str
    """With the names of what it stands in."""
    line: int
    length: int
    text: str
    body_start: int

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def body(self) -> str:
        """Whatever its indentation."""
        return " ".join(self.text[self.body_start :].split())


def longer_than(limit: int, root: Node) -> Iterator[Function]:
    """A function reaches from its first line, without decorators, to its last."""
    pending = [(root, "")]
    while pending:
        node, owner = pending.pop()
        if node.type in _FUNCTIONS:
            name = _name(node)
            owner += f"{name}."
            if not (name.endswith(")") and name.startswith(_SUITES)):
                text = text_of(node)
                yield Function(owner[:-1], line_of(node), _length(node), text, len(text) - len(part(node, "body")))
        elif node.type in ("token_tree", "token_repetition"):
            yield from (each for each in _in_macro(node, owner) if each.length > limit)
        elif node.type in _OWNERS and (name := part(node, "name") or part(node, "type")):
            owner += f"{name.partition('<')[0]}."
        pending += [(child, owner) for child in reversed(node.named_children) if _length(child) > limit]


def _in_macro(tokens: Node, owner: str) -> Iterator[Function]:
    """Inside a Rust macro the grammar sees only tokens: `fn`, a name, and later a body in braces."""
    name = None
    for token, following in pairwise(tokens.children):
        if token.type == "fn" and following.type in ("identifier", "metavariable"):
            name = following
        elif following.type == ";":
            name = None
        elif name and following.type == "token_tree" and (body := text_of(following)).startswith("{"):
            length = following.end_point[0] - name.start_point[0] + 1
            yield Function(owner + text_of(name), line_of(name), length, body, 0)
            name = None


def _length(node: Node) -> int:
    return node.end_point[0] - node.start_point[0] + 1


def _name(function: Node) -> str:
    """One without a name goes by what it is assigned or passed to."""
    if receiver := part(function, "receiver"):
        return f"{receiver.strip('()').rpartition(' ')[2].lstrip('*')}.{part(function, 'name')}"
    holder = function.parent or function
    names = (part(function, "name"), *(part(holder, field) for field in ("name", "key", "left", "property")))
    if name := next(filter(None, names), None):
        return name
    if holder.type in ("arguments", "argument_list") and holder.parent:
        title = next((text_of(first) for first in items_of(holder)[:1] if "string" in first.type), "…")
        return f"{''.join(part(holder.parent, 'function').split())[-60:]}({title[:60]})"
    return "(anonymous)"
