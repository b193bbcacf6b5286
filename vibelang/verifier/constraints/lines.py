"""The lines of a text, and which of them are new."""

import re
from collections import Counter
from functools import lru_cache
from itertools import compress, count
from operator import ne


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n")) if text else 0


def added_lines(before: str, after: str) -> dict[int, str]:
    """By number. A line that only changed its place in the file is not added."""
    old, new = lines_of(before), lines_of(after)
    start = _shared(old, new)
    old, new = old[start:], new[start:]
    end = _shared(old[::-1], new[::-1])
    left = Counter(old[: len(old) - end])
    added = {}
    for number, line in enumerate(new[: len(new) - end], start + 1):
        if left.get(line):
            left[line] -= 1
        else:
            added[number] = line
    return added


def _shared(old: list[str], new: list[str]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def line_with(word: str, before: str, after: str) -> int | None:
    """Where a name stands, for parsers that keep no places: on a new line if it can be, and best at its start."""
    whole = rf"{re.escape(word)}(?![\w-])"
    for lines in _new_lines_then_all(before, after):
        holding = [(number, line) for number, line in lines.items() if word in line]
        for opening in (r"""^[\s"']*""", r"(?<![\w-])"):
            if found := next((number for number, line in holding if re.search(opening + whole, line)), None):
                return found
    return None


@lru_cache(maxsize=2)
def _new_lines_then_all(before: str, after: str) -> tuple[dict[int, str], dict[int, str]]:
    return added_lines(before, after), added_lines("", after)
