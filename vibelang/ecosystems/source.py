"""Source code as tree-sitter's trees. Each grammar is loaded when it is first needed."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

MAX_CHARACTERS = 5_000_000
"""A tree takes many times the memory of its text."""
_GRAMMARS = {
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    "tsx": "tsx",
    "go": "go",
    "rs": "rust",
    "rb": "ruby",
}


def grammar_of(path: str) -> str | None:
    return _GRAMMARS.get(path.rpartition(".")[2])


def parse(grammar: str, text: str) -> Node:
    return _parser(grammar).parse(text.encode()).root_node


def parse_both(grammar: str, before: str, after: str) -> tuple[Node, Node]:
    """What the two start and end with is parsed only once."""
    parser, old, new = _parser(grammar), before.encode(), after.encode()
    tree = parser.parse(new)
    start = _shared(new, old)
    end = _shared(new[start:][::-1], old[start:][::-1])
    edited = tree.copy()
    points = _point(new, start), _point(new, len(new) - end), _point(old, len(old) - end)
    edited.edit(start, len(new) - end, len(old) - end, *points)
    earlier = parser.parse(old, edited).root_node
    # How the grammar recovers from an error depends on what it could reuse.
    return parse(grammar, before) if earlier.has_error else earlier, tree.root_node


def _shared(one: bytes, other: bytes) -> int:
    """The length of the start that they share."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda n: one[: n + 1] != other[: n + 1])


def _point(data: bytes, offset: int) -> tuple[int, int]:
    return data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1


@cache
def _parser(grammar: str) -> Parser:
    if grammar in ("typescript", "tsx"):
        return Parser(Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")()))
    return Parser(Language(import_module(f"tree_sitter_{grammar}").language()))


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def part(node: Node, field: str) -> str:
    """The text of a node's field, which it may lack."""
    return text_of(node.child_by_field_name(field))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def items_of(node: Node | None) -> list[Node]:
    """The members of a list, without comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def walk(root: Node) -> Iterator[Node]:
    """In the order written. No depth of nesting exhausts the stack."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def first_error(node: Node) -> int | None:
    """The line where the grammar first gave up."""
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return line_of(node)
