"""The shape of a file: symbols, folds, colours and layout."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from lsprotocol import types

from vibelang.diagnostics import Span
from vibelang.lsp.buffer import Buffer, difference
from vibelang.report.escape import plain
from vibelang.syntax.formatter import format_source
from vibelang.syntax.tree import Clause, Keyword, Value

TOKEN_TYPES = ("keyword", "string", "number", "comment", "regexp", "enumMember", "variable")
_TYPE_OF_ROLE = {"regex": "regexp", "pattern": "regexp", "item_name": "variable", "title": "variable"}
_SYMBOL_KINDS = (types.SymbolKind.Module, types.SymbolKind.Namespace, types.SymbolKind.Field)
"""For a declaration, a block and an item. Options are not listed."""


def symbols(buffer: Buffer) -> list[types.DocumentSymbol]:
    return [_symbol(buffer, clause, 0) for clause in buffer.file.document.declarations]


def _symbol(buffer: Buffer, clause: Clause, depth: int) -> types.DocumentSymbol:
    inner = clause.clauses if depth + 1 < len(_SYMBOL_KINDS) else ()
    return types.DocumentSymbol(
        plain(" ".join(" ".join(part.raw for part in clause.head).split())[:100]),
        _SYMBOL_KINDS[depth],
        buffer.range(clause.span),
        buffer.range(clause.head_span),
        detail=next((plain(option.values[0].text) for option in clause.clauses if option.kind == "name"), None),
        children=[_symbol(buffer, each, depth + 1) for each in inner],
    )


def folds(buffer: Buffer) -> list[types.FoldingRange]:
    document = buffer.file.document
    blocks = (clause.block for top in document.declarations for clause in top.walk() if clause.block)
    # The line of the closing brace stays in sight.
    found = [_fold(_lines(buffer, block.span)[:-1]) for block in blocks]
    alone = (each for each in document.comments if each.raw.startswith("/*") or _starts_line(buffer, each.span))
    comment_lines = sorted({line for comment in alone for line in _lines(buffer, comment.span)})
    for _, run in groupby(enumerate(comment_lines), lambda numbered: numbered[1] - numbered[0]):
        found.append(_fold([line for _, line in run], types.FoldingRangeKind.Comment))
    return list(filter(None, found))


def _fold(lines: Sequence[int], kind: str | None = None) -> types.FoldingRange | None:
    return types.FoldingRange(lines[0], lines[-1], kind=kind) if len(lines) > 1 else None


def semantic_tokens(buffer: Buffer) -> types.SemanticTokens:
    typed = [(part.span, _token_type(part)) for _, _, part in buffer.parts()]
    typed += [(comment.span, "comment") for comment in buffer.file.document.comments]
    data: list[int] = []
    previous, end = types.Position(0, 0), 0
    for span, kind in sorted(typed):
        if span.start < end:  # a comment in text that lacks its quotes
            continue
        end = span.end
        for piece in map(buffer.range, _line_by_line(buffer, span)):
            lines_down = piece.start.line - previous.line
            across = piece.start.character - (0 if lines_down else previous.character)
            data += [lines_down, across, piece.end.character - piece.start.character, TOKEN_TYPES.index(kind), 0]
            previous = piece.start
    return types.SemanticTokens(data)


def formatting(buffer: Buffer) -> list[types.TextEdit] | None:
    if buffer.file.document.errors:
        return None
    tidy = format_source(buffer.source)
    return [] if tidy == buffer.source.text else [buffer.edit(*difference(buffer.source.text, tidy))]


def _token_type(part: Keyword | Value) -> str:
    if isinstance(part, Keyword):
        return "keyword"
    if part.raw[0] in "\"'":
        return _TYPE_OF_ROLE.get(part.role, "string")
    return "enumMember" if part.raw[0].isalpha() else "number"


def _lines(buffer: Buffer, span: Span) -> range:
    return range(buffer.source.position(span.start)[0] - 1, buffer.source.position(span.end)[0])


def _starts_line(buffer: Buffer, span: Span) -> bool:
    line, column = buffer.source.position(span.start)
    return not buffer.source.lines[line - 1][: column - 1].strip()


def _line_by_line(buffer: Buffer, span: Span) -> Iterator[Span]:
    """Not every editor takes a token that spans lines."""
    start = span.start
    for line in buffer.source.text[span.start : span.end].split("\n"):
        if line:
            yield Span(start, start + len(line))
        start += len(line) + 1
