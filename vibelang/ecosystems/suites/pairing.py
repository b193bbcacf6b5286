"""Which test became which, through moves and new names."""

import re
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from vibelang.ecosystems.suites import Unit

_ALIKE = 0.5
_MAX_COMPARISONS = 1_000_000


class Placed(NamedTuple):
    path: str
    unit: Unit


class Pairing:
    """Pairs leave `gone` and `new` by ever weaker likeness. What stays there was deleted, or added."""

    def __init__(self, before: list[Placed], after: list[Placed]) -> None:
        self.gone, self.new = before, after
        self.pairs: list[tuple[Placed, Placed]] = []
        self._by(lambda path, unit: (path, unit.name, *unit.words))
        self._by(lambda path, unit: (path, unit.name))
        self._by(lambda path, unit: (unit.name[-1], *unit.words))
        self._by(lambda path, unit: tuple(unit.words) or unit)
        self._by_likeness(lambda path: path)
        self._by_likeness(lambda path: None)

    def _by(self, key: Callable[[str, Unit], Hashable]) -> None:
        waiting: dict[Hashable, deque[Placed]] = {}
        for each in self.new if self.gone else ():
            waiting.setdefault((each.unit.is_test, key(*each)), deque()).append(each)
        found = ((old, waiting.get((old.unit.is_test, key(*old)))) for old in (self.gone if waiting else ()))
        self._take([(old, alike.popleft()) for old, alike in found if alike])

    def _by_likeness(self, group: Callable[[str], Hashable]) -> None:
        groups: dict[Hashable, tuple[list[Placed], list[Placed]]] = {}
        for side, listed in enumerate((self.gone, self.new)):
            for each in listed:
                if each.unit.is_test:
                    groups.setdefault(group(each.path), ([], []))[side].append(each)
        pairs = []
        for gone, new in groups.values():
            if 0 < len(gone) * len(new) <= _MAX_COMPARISONS:
                pairs += _most_alike(gone, new)
        self._take(pairs)

    def _take(self, pairs: list[tuple[Placed, Placed]]) -> None:
        self.pairs += pairs
        taken = {each.unit for pair in pairs for each in pair}
        self.gone, self.new = ([each for each in side if each.unit not in taken] for side in (self.gone, self.new))


def _most_alike(gone: list[Placed], new: list[Placed]) -> list[tuple[Placed, Placed]]:
    traits = {each.unit: _traits(each.unit) for each in (*gone, *new)}
    scored = []
    for old in gone:
        old_name, old_body = traits[old.unit]
        for each in new:
            name, body = traits[each.unit]
            # The same name makes up for much of a body that was written again.
            score = _overlap(old_body, body) + _overlap(old_name, name) ** 2 * 0.4
            if score >= _ALIKE:
                scored.append((score, old, each))
    pairs, taken = [], set[Unit]()
    for _, old, each in sorted(scored, key=lambda found: -found[0]):
        if old.unit not in taken and each.unit not in taken:
            taken |= {old.unit, each.unit}
            pairs.append((old, each))
    return pairs


def _traits(unit: Unit) -> tuple[set[str], set[str]]:
    name = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W_]+", unit.name[-1])} - {"test"}
    return name, set(unit.words) - {"assert", "expect", "self", "t", "const", "let"}


def _overlap(one: set[str], other: set[str]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)
