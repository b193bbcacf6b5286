"""The open items of a list, and what a manifest or a checklist says of them all."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from vibelang.diagnostics import VibeError
from vibelang.drafting.outline import Block
from vibelang.model.acceptance import AnyItem

_DONE = {"x", "X", "✓", "✔", "✔\ufe0f", "✅"}


class Task(Struct, frozen=True):
    text: str
    details: tuple[str, ...] = ()
    goal: str = ""
    label: str = ""
    """Its number in the checklist, such as `T012`."""
    is_beside_last: bool = False
    """It need not wait for the task before it."""
    leaves_tests_failing: bool = False
    """Tests were written first, and their code is not all there yet."""


class Agenda(Struct, frozen=True):
    name: str
    tasks: tuple[Task, ...]
    acceptance: tuple[AnyItem, ...] = ()
    guardrails: tuple[str, ...] = ()
    feature: str = ""
    """It tells these tasks from another checklist's of the same words."""


def open_items(blocks: Iterable[Block], file: str) -> Iterator[Block]:
    """Beneath an item that is checked or has no box, an unchecked one stands for itself."""
    for block in blocks:
        if block.mark is None or _is_done(block, file):
            yield from open_items(block.children, file)
        elif block.text:
            yield block


def details_of(item: Block, file: str) -> tuple[str, ...]:
    """All that stands beneath an item and is not done."""
    beneath = (block for child in item.children for block in child.walk())
    return tuple(block.text for block in beneath if block.text and not _is_done(block, file))


def has_boxes(blocks: Sequence[Block]) -> bool:
    return any(inner.mark is not None for block in blocks for inner in block.walk())


def _is_done(item: Block, file: str) -> bool:
    if item.mark and item.mark not in _DONE:
        message = f"{file}:{item.line}: `[{item.mark}]` is neither checked nor unchecked"
        raise VibeError(message, "Write `[ ]` for an item to draft, and `[x]` for one to leave out.")
    return bool(item.mark) or (item.text.startswith("~~") and item.text.endswith("~~"))
