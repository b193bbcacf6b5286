"""Whether patterns match all that another one does, however each is spelt."""

from collections.abc import Iterable, Iterator
from itertools import product

from vibelang.patterns import Glob, PatternSet, parse_pattern

# No pattern holds a control character, so only a wildcard matches this.
_ANYTHING = "\x01"
_DEPTHS = (0, 1, 2, 12)


def reaches_beyond(pattern: str, others: PatternSet) -> bool:
    """Whether the pattern matches a path that none of the others does."""
    return any(path not in others for glob in parse_pattern(pattern) for path in _samples(glob, pattern))


def covers(wide: Iterable[str], narrow: Iterable[str]) -> bool:
    others = PatternSet(wide)
    return not any(reaches_beyond(pattern, others) for pattern in narrow)


def _samples(glob: Glob, written: str) -> Iterator[str]:
    """Its most general paths: whatever matches them all matches every path that the glob does."""
    *front, last = glob.segments
    # `README.md` also stands for a folder of that name, and `src/**` for a file. Neither is what anybody means.
    is_file = glob.is_folder and bool(front) and "." in front[-1][1:] and not written.endswith(("**", "**}", "/"))
    endings = [[last]] if not glob.is_folder else [[]] if is_file else [["*"] * depth for depth in _DEPTHS[1:]]
    for depth, ending in product(_DEPTHS if "**" in front else (0,), endings):
        segments = [part for segment in front for part in (["*"] * depth if segment == "**" else [segment])]
        yield "/".join([*segments, *ending]).replace("*", _ANYTHING)
