"""The fewest files that a short list of patterns can permit, given those that it must."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from posixpath import splitext
from typing import NamedTuple

from vibelang.model.plan import ChangeKind, PlanScope

READABLE = 12
_FIRST_PRICE = 0.08
"""Of one line, in files permitted without need. A wildcard counts as one such file, so few files are all named."""


class _Cover(NamedTuple):
    price: float
    patterns: dict[str, frozenset[ChangeKind]]
    """A wildcard has the kinds of change that it must permit."""


class _Folder:
    def __init__(self) -> None:
        self.folders: dict[str, _Folder] = defaultdict(_Folder)
        self.changed: dict[str, dict[str, Sequence[ChangeKind]]] = defaultdict(dict)
        """By suffix, then by name."""
        self.kinds: set[ChangeKind] = set()
        self.others: Counter[str] = Counter()
        """Its own unchanged files, by suffix."""
        self.others_beneath = 0


def tight_scope(changed: Mapping[str, Sequence[ChangeKind]], files: Iterable[str]) -> PlanScope:
    """It finds the lowest price of a line that leaves few enough. The root is never allowed whole.

    So work in many top folders gets more lines, or each of them would be opened wide to save a few.
    """
    root = _tree(changed, files)
    cheap, dear = _FIRST_PRICE, root.others_beneath + 2.0
    patterns = _cover(root, "", dear).patterns
    most = len(patterns) - 1 + READABLE
    while dear > cheap * 1.01:
        price = sqrt(cheap * dear)
        if len(tried := _cover(root, "", price).patterns) <= most:
            dear, patterns = price, tried
        else:
            cheap = price
    limits = {pattern: tuple(sorted(kinds)) for pattern, kinds in patterns.items() if 0 < len(kinds) < 3}
    return PlanScope(tuple(sorted(patterns)), (), limits)


def _tree(changed: Mapping[str, Sequence[ChangeKind]], files: Iterable[str]) -> _Folder:
    root = _Folder()
    for path, kinds in changed.items():
        *names, name = path.split("/")
        folder = root
        for each in names:
            folder = folder.folders[each]
            folder.kinds.update(kinds)
        folder.changed[splitext(name)[1]][name] = kinds
    for path in (path for path in files if path not in changed):
        *names, name = path.split("/")
        folder = root
        folder.others_beneath += 1
        for each in names:
            if each not in folder.folders:
                break
            folder = folder.folders[each]
            folder.others_beneath += 1
        else:
            folder.others[splitext(name)[1]] += 1
    return root


def _cover(folder: _Folder, prefix: str, line: float) -> _Cover:
    def wildcard(pattern: str, others: int, kinds: Iterable[ChangeKind]) -> _Cover:
        return _Cover(line + others + 1, {_pattern(prefix, pattern): frozenset(kinds)})

    parts = [_cover(inner, f"{prefix}{name}/", line) for name, inner in folder.folders.items()]
    for suffix, names in folder.changed.items():
        kinds = (kind for each in names.values() for kind in each)
        together = wildcard(f"*{suffix}", folder.others[suffix] if suffix else folder.others.total(), kinds)
        if together.price < line * len(names):
            parts.append(together)
        else:
            parts.append(_Cover(line * len(names), {_pattern(prefix, name): frozenset() for name in names}))
    price = sum(part.price for part in parts)
    if prefix and (whole := wildcard("", folder.others_beneath, folder.kinds)).price < price:
        return whole
    patterns: dict[str, frozenset[ChangeKind]] = {}
    for pattern, needed in (pair for part in parts for pair in part.patterns.items()):
        # Two odd names may have one pattern. It then permits every kind.
        patterns[pattern] = frozenset() if pattern in patterns else needed
    return _Cover(price, patterns)


def _pattern(prefix: str, name: str) -> str:
    """With no name, the whole folder. `*` stands for each character that a pattern cannot hold as it is."""
    path = prefix + name
    odd = r"[\x00-\x1f\x7f-\x9f\\*\ud800-\udfff]|\s\Z" + ("|," if "{" in path else "")
    pattern = re.sub(f"(?:{odd})+", "*", path) + ("" if name else "**")
    return f"./{pattern}" if re.match(r"[!~\s]|[A-Za-z]:/", pattern) else pattern
