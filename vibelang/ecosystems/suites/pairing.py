"""Which test became which, through moves and new names."""

import re
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from vibelang.ecosystems.suites import Unit

_ALIKE_IN_A_FILE = 0.45
_ALIKE_ELSEWHERE = 0.6
_BEYOND_DOUBT = 0.8
_NAMED_ALIKE = 0.7
_COMMENT = r'(?s)""".*?"""|/\*.*?\*/|(?<!\S)(?:#|//)[^\n]*'
# These say nothing of what a test is about.
_COMMON = re.compile(
    r"assert\w*|expect|to[A-Z]\w*|require|\w*[eE]quals?|Errorf?|Fatalf?|self|t|err|const|let|var|mut|if|else|for|in|is|not"
    r"|with|as|return|await|async|func|function|(?i:none|nil|null|true|false)|\d"
)
_MAX_COMPARISONS = 250_000


class Placed(NamedTuple):
    path: str
    unit: Unit


class Pairing:
    """Pairs leave `gone` and `new` by ever weaker likeness. What stays there was deleted, or added."""

    def __init__(self, before: list[Placed], after: list[Placed]) -> None:
        self.gone, self.new = before, after
        self.pairs: list[tuple[Placed, Placed]] = []
        self.doubtful: set[Unit] = set()
        """Old tests whose partner may as well be another test that looks like them."""
        self._by(lambda path, unit: (path, unit.name, *unit.words))
        self._by(lambda path, unit: (path, unit.name))
        self._by(lambda path, unit: (unit.name[-1], *unit.words))
        self._by(lambda path, unit: tuple(unit.words) or unit)
        self._by_likeness(lambda path: path, _ALIKE_IN_A_FILE)
        self._by_likeness(lambda path: None, _ALIKE_ELSEWHERE)

    def _by(self, key: Callable[[str, Unit], Hashable]) -> None:
        waiting: dict[Hashable, deque[Placed]] = {}
        for each in self.new if self.gone else ():
            waiting.setdefault((each.unit.is_test, key(*each)), deque()).append(each)
        found = ((old, waiting.get((old.unit.is_test, key(*old)))) for old in (self.gone if waiting else ()))
        self._take([(old, alike.popleft()) for old, alike in found if alike])

    def _by_likeness(self, group: Callable[[str], Hashable], least: float) -> None:
        groups: dict[Hashable, tuple[list[Placed], list[Placed]]] = {}
        for side, listed in enumerate((self.gone, self.new)):
            for each in listed:
                if each.unit.is_test:
                    groups.setdefault(group(each.path), ([], []))[side].append(each)
        pairs = []
        for gone, new in groups.values():
            if 0 < len(gone) * len(new) <= _MAX_COMPARISONS:
                pairs += _most_alike(gone, new, least)
        self.doubtful.update(
            old.unit for score, old, new in pairs if score < _BEYOND_DOUBT and old.unit.name != new.unit.name
        )
        self._take([(old, new) for _, old, new in pairs])

    def _take(self, pairs: list[tuple[Placed, Placed]]) -> None:
        self.pairs += pairs
        taken = {each.unit for pair in pairs for each in pair}
        self.gone, self.new = ([each for each in side if each.unit not in taken] for side in (self.gone, self.new))


def _most_alike(gone: list[Placed], new: list[Placed], least: float) -> list[tuple[float, Placed, Placed]]:
    traits = {each.unit: _traits(each.unit) for each in (*gone, *new)}
    scored = []
    for old in gone:
        old_name, old_body = traits[old.unit]
        for each in new:
            name, body = traits[each.unit]
            # A test may have grown a lot, and a like name makes up for much of a body that was written again.
            kept = _weight(old_body & body) / (_weight(old_body) or 1)
            score = (_overlap(old_body, body) + kept) / 2 + _overlap(old_name, name) ** 2 * 0.45
            is_named_alike = old.unit.name[:-1] == each.unit.name[:-1] and _overlap(old_name, name) >= _NAMED_ALIKE
            if score >= least or is_named_alike:
                scored.append((score, old, each))
    pairs, taken = [], set[Unit]()
    for score, old, each in sorted(scored, key=lambda found: -found[0]):
        if old.unit not in taken and each.unit not in taken:
            taken |= {old.unit, each.unit}
            pairs.append((score, old, each))
    return pairs


def _traits(unit: Unit) -> tuple[set[str], set[str]]:
    name = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W_]+", unit.name[-1])} - {"test"}
    return name, {word for word in re.findall(r"\w+", re.sub(_COMMENT, "", unit.body)) if not _COMMON.fullmatch(word)}


def _overlap(one: set[str], other: set[str]) -> float:
    return _weight(one & other) / (_weight(one | other) or 1)


def _weight(words: set[str]) -> int:
    """A long word tells more than `x` or `list`."""
    return sum(map(len, words))
