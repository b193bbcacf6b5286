"""Where the names in `needs` and `after` are given, and where they are used."""

from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types

from vibelang.compiler.lower import Declaration
from vibelang.compiler.slug import slug_of
from vibelang.diagnostics import VibeError
from vibelang.lsp.buffer import Buffer
from vibelang.lsp.view import View
from vibelang.store.layout import is_contract_path
from vibelang.syntax.strings import quote
from vibelang.syntax.tree import Value


class Mention(NamedTuple):
    buffer: Buffer
    value: Value
    owner: Declaration | None
    """An item's name holds within its change. A title has no owner: it holds in every file."""
    is_definition: bool

    def means(self, text: str) -> bool:
        return self.value.text == text if self.owner else slug_of(self.value.text) == slug_of(text)

    @property
    def location(self) -> types.Location:
        return types.Location(self.buffer.uri, self.buffer.range(self.value.span))


def mention_at(buffer: Buffer, offset: int) -> Mention | None:
    return next((each for each in _mentions(buffer) if each.value.span.start <= offset <= each.value.span.end), None)


def mentions_like(view: View, offset: int) -> list[Mention]:
    """Every mention of the name at the cursor."""
    if not (chosen := mention_at(view.buffer, offset)):
        return []
    found = [each for each in _in_reach(view, chosen) if each.means(chosen.value.text)]
    own = [each for each in found if each.buffer is view.buffer]
    # No `after` of another file can name a change that lies outside .vibe/changes/.
    return own if not is_contract_path(view.buffer.name) and any(each.is_definition for each in own) else found


def rename(view: View, offset: int, name: str) -> types.WorkspaceEdit | None:
    if not (renamed := mentions_like(view, offset)):
        return None
    if not name.strip():
        raise VibeError("A name cannot be empty.")
    for other in _in_reach(view, renamed[0]):
        if other.is_definition and other.means(name) and other not in renamed:
            line = other.buffer.source.position(other.value.span.start)[0]
            raise VibeError(f"{other.value.raw} is taken, at {other.buffer.name}:{line}. Choose another name.")
    edits: dict[str, list[types.TextEdit]] = {}
    for each in renamed:
        edits.setdefault(each.buffer.uri, []).append(each.buffer.edit(each.value.span, quote(name)))
    return types.WorkspaceEdit(edits)


def _in_reach(view: View, chosen: Mention) -> Iterator[Mention]:
    buffers = [view.buffer] if chosen.owner else [view.buffer, *view.others]
    return (each for buffer in buffers for each in _mentions(buffer) if each.owner is chosen.owner)


def _mentions(buffer: Buffer) -> Iterator[Mention]:
    for declaration, clause, part in buffer.parts():
        if not isinstance(part, Value):
            continue
        if part.role == "item_name":
            yield Mention(buffer, part, declaration, clause.kind == "name")
        elif part.role == "title" or clause is declaration.clause:
            yield Mention(buffer, part, None, clause is declaration.clause)
