"""What may be written at a place in a text, however unfinished the text is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vibelang.diagnostics import Source, Span
from vibelang.syntax.grammar import lark_parser
from vibelang.syntax.parser import parse, span_of
from vibelang.syntax.tree import Clause, Document, Keyword, Value
from vibelang.syntax.vocabulary import TOP, Form, Slot, rules

_END = " /**/"
"""What the parser makes up to finish a text stands after this comment, and so apart from all that was written."""


class Place(NamedTuple):
    typed: Span
    """What is there already of a word, or of a string without its quote. It ends at the place."""
    quote: str = ""
    """The quote that opened the string, if the place is in one."""
    forms: tuple[Form, ...] = ()
    """What may start where the word or the string does. In a comment there is nothing."""
    declaration: int = -1
    """The number of the declaration around it."""

    @property
    def string_roles(self) -> set[str]:
        return {form.slots[0].role for form in self.forms if form.slots and form.slots[0].is_string}


def place_at(document: Document, offset: int) -> Place:
    text = _with_earlier_string_closed(document, offset)
    tokens = list(lark_parser().lex(text))
    start, quote = offset, ""
    if tokens and span_of(last := tokens[-1]).end == offset:
        if last.type in ("OPEN_COMMENT", "HASH_COMMENT") or last.startswith("//"):
            return Place(Span(offset, offset))
        if last.type == "OPEN_STRING" or last[0].isalpha():
            start, quote = span_of(last).start, last[0] if last.type == "OPEN_STRING" else ""
    before = parse(Source("", text[:start] + _END))
    end = start + len(_END)
    rule, clauses = TOP, before.declarations
    while clauses and (block := clauses[-1].block) and block.span.start < end == block.span.end:
        rule, clauses = clauses[-1].kind, block.clauses
    forms = [form for inner in rules()[rule].inner for form in rules()[inner].forms]
    fitting = _after(clauses[-1], forms, end) if clauses else forms
    return Place(Span(start + len(quote), offset), quote, tuple(fitting), len(before.declarations) - 1)


def _with_earlier_string_closed(document: Document, offset: int) -> str:
    """The text up to the offset. A quote that an earlier line lacks would turn all after it inside out."""
    text = document.source.text[:offset]
    for error in document.errors:
        if error.code == "open-string" and (line_end := text.find("\n", error.span.start)) >= 0:
            return text[:line_end] + text[error.span.start] + text[line_end + 1 :]
    return text


def _after(last: Clause, forms: list[Form], end: int) -> list[Form]:
    """The rest of the last clause and, if it may end here, every clause that may follow it."""
    if last.block and last.block.span.start < end:
        return forms
    written = [part for part in last.head if part.span.start < part.span.end]
    rests = [form._replace(slots=rest) for form in forms for rest in _rests(form.slots, written)]
    may_end = not rests or any(not rest.slots and rest.block != "required" for rest in rests)
    return [*(rest for rest in rests if rest.slots or rest.block == "required"), *(forms if may_end else ())]


def _rests(slots: tuple[Slot, ...], written: Sequence[Keyword | Value]) -> Iterator[tuple[Slot, ...]]:
    at = 0
    for part in written:
        if at < len(slots) and _fits(slots[at], part):
            at += 1
        elif not (at and slots[at - 1].repeats and _fits(slots[at - 1], part)):
            return
    yield slots[at:]
    if at and slots[at - 1].repeats:
        yield slots[at - 1 :]


def _fits(slot: Slot, part: Keyword | Value) -> bool:
    return part.raw in slot.words if slot.words else isinstance(part, Value) and part.role == slot.role
