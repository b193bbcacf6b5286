"""The `tasks.md` of Spec Kit (`- [ ] T012 [P] [US1] …`) and of OpenSpec (`- [ ] 1.2 …`)."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import PurePath

from msgspec import structs

from vibelang.diagnostics import VibeError
from vibelang.drafting.outline import BOLD_LEVEL, Block, unmarked
from vibelang.drafting.tasks import Agenda, Task, details_of, has_boxes, open_items

NAME = "tasks.md"
_TESTS_FIRST = r"(?i)tests for user story|tests first"
_NUMBER = r"T\d+[a-z]?|TXXX|\d+(?:\.\d+)+[a-z]?"
_TASK = rf"(?i)(?:[*\[]*({_NUMBER})[.:\]*]*(?:\s+|$))?((?:\[(?:P|US\d+)\]\s*)*)(.*)"


def is_checklist(blocks: Sequence[Block]) -> bool:
    """Under another file name, the numbers tell it from a brief that has a few boxes."""
    boxes = [block for block in blocks if block.mark is not None]
    return 2 * sum(bool(_parts(block)[0]) for block in boxes) > len(boxes)


def read_checklist(blocks: Sequence[Block], file: str) -> Agenda:
    if not has_boxes(blocks):
        raise VibeError(f"{file} has no checklist", "Write each task as `- [ ] 1.1 What to do`.")
    path = PurePath(file)
    feature = path.parent.name if path.name.lower() == NAME else ""
    return Agenda(feature, tuple(_test_first(list(_tasks(blocks, file)))), feature=feature)


def _tasks(blocks: Sequence[Block], file: str) -> Iterator[tuple[Task, list[Block]]]:
    """Each with the headings above it. Neighbours marked `[P]` go side by side, unless one names another."""
    headings: list[Block] = []
    purposes: dict[int, str] = {}
    beside: list[str] = []
    for block in blocks:
        if block.kind == "heading" and 1 < block.level < BOLD_LEVEL:
            headings, beside = [*(above for above in headings if above.level < block.level), block], []
        elif block.kind == "text" and (said := re.match(r"(?i)(?:goal|purpose): *(.+)", unmarked(block.text))):
            purposes[headings[-1].line if headings else 0] = said[1]
        for item in open_items([block], file):
            label, marks, text = _parts(item)
            if not text:
                continue
            is_parallel = "[P]" in marks.upper()
            joins = is_parallel and bool(beside) and set(re.findall(_NUMBER, text)).isdisjoint(beside)
            beside = [*(beside if joins else ()), label] if is_parallel else []
            purpose = next((purposes[above.line] for above in reversed(headings) if above.line in purposes), "")
            place = ", ".join([file, *(unmarked(above.text) for above in headings[:1])])
            goal = f"{purpose or unmarked(text)} (see {place})"
            yield Task(text, details_of(item, file), goal, label, joins), headings


def _test_first(placed: list[tuple[Task, list[Block]]]) -> Iterator[Task]:
    """Spec Kit has a story's tests written first, to fail. They pass again with the last task of the story's code."""
    are_failing = False
    for (task, headings), following in zip_longest(placed, [headings[:1] for _, headings in placed[1:]]):
        writes_tests = any(re.search(_TESTS_FIRST, heading.text) for heading in headings)
        if writes_tests or (are_failing and following == headings[:1]):
            are_failing = True
            yield structs.replace(task, leaves_tests_failing=True)
        else:
            yield structs.replace(task, is_beside_last=task.is_beside_last and not are_failing)
            are_failing = False


def _parts(item: Block) -> tuple[str, str, str]:
    """Its number, its marks and its words."""
    found = re.match(_TASK, item.text)
    assert found
    return found[1] or "", found[2], found[3]
