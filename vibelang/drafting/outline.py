"""A Markdown document as headings, paragraphs, lists and tables, however its writer spelt them."""

import re
from collections.abc import Iterator
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import Struct

from vibelang.diagnostics import Source
from vibelang.drafting.spelling import MARK, respelt

BOLD_LEVEL = 7
"""A line in bold serves many writers as a heading, below all real ones."""


class Block(Struct, frozen=True):
    """Texts keep their inline Markdown: `src/**` and `__init__.py` must not be read as emphasis."""

    kind: Literal["heading", "text", "item", "code", "row"]
    line: int
    text: str
    """For a row, its line of the source."""
    level: int = 0
    mark: str | None = None
    """What stands in an item's checkbox, without spaces. None if it has none."""
    children: tuple["Block", ...] = ()
    cells: tuple[tuple[str, str], ...] = ()
    """Each of a row's cells, after the header of its column."""

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()


def read_outline(source: Source) -> list[Block]:
    text = respelt(source.text)
    parser = MarkdownIt().enable("table").disable(["code", "inline"])
    return list(_blocks(SyntaxTreeNode(parser.parse(text)), text.split("\n")))


def unmarked(text: str) -> str:
    """Without backticks, bold, italics and the addresses of links."""
    text = re.sub(r"\[([^\[\]]+)\]\([^()\s]*\)", r"\1", text)
    return re.sub(r"(?<![\w/*])(\*\*?)(?=[\w`])([^*]+)\1(?![\w/*])", r"\2", text).replace("`", "")


def code_spans(text: str) -> list[str]:
    return [span.strip() for _, span in re.findall(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", text)]


def _blocks(parent: SyntaxTreeNode, lines: list[str]) -> Iterator[Block]:
    for node in parent.children:
        line = node.map[0] + 1 if node.map else 0
        if node.type == "heading":
            yield Block("heading", line, _text(node), int(node.tag[1]))
        elif node.type == "paragraph":
            yield from _paragraph(node, line, may_head=parent.type == "root")
        elif node.type == "list_item":
            yield _item(list(_blocks(node, lines)), line)
        elif node.type == "fence":
            yield Block("code", line, node.content.strip())
        elif node.type == "table":
            header, *rows = (row for part in node.children for row in part.children)
            for row in rows:
                assert row.map
                cells = tuple(zip(map(_text, header.children), map(_text, row.children), strict=True))
                yield Block("row", row.map[0] + 1, lines[row.map[0]].strip(), cells=cells)
        else:
            yield from _blocks(node, lines)


def _paragraph(node: SyntaxTreeNode, line: int, *, may_head: bool) -> Iterator[Block]:
    first, _, rest = node.children[0].content.partition("\n")
    if may_head and re.fullmatch(r"(\*\*|__)[^*_]+\1:?", first.strip()):
        yield Block("heading", line, first.strip("*_: "), BOLD_LEVEL)
        yield from [Block("text", line + 1, _tidy(rest))] if _tidy(rest) else []
    elif text := _text(node):
        yield Block("text", line, text)


def _item(inside: list[Block], line: int) -> Block:
    text = inside.pop(0).text if inside and inside[0].kind == "text" else ""
    box = re.match(rf"{MARK}(?!\()", text)
    mark = box[0][1:-1].strip() if box else None
    return Block("item", line, text[box.end() if box else 0 :].strip(), mark=mark, children=tuple(inside))


def _text(node: SyntaxTreeNode) -> str:
    return _tidy(node.children[0].content)


def _tidy(text: str) -> str:
    """One line, without comments. Spaces within a line stay, since they may be part of a command."""
    text = re.sub(r"(?s)(`[^`]*`)|<!--.*?-->", r"\1", text)
    return " ".join(line.strip() for line in text.split("\n")).strip()
