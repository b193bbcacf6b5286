"""The files of a repository, as hover and completion ask about them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from heapq import nsmallest
from typing import NamedTuple

from vibelang.review.file_index import FileIndex

_SHOWN = 10
_CACHED = 4096


class Question(NamedTuple):
    pattern: str
    is_forbid: bool = False
    less: tuple[str, ...] = ()
    """The `forbid` patterns that take files away from it."""


class Matches(NamedTuple):
    files: int
    first: list[str]
    taken_away: int
    ignored_folders: int
    """What these hold is not listed, so it is not among `files`."""


class Files:
    """A `forbid` also guards what git ignores, so there are two lists. Each is sorted."""

    def __init__(self, plain: Sequence[str], with_ignored: Sequence[str]) -> None:
        self.plain = FileIndex(plain)
        self.with_ignored = self.plain if with_ignored == plain else FileIndex(with_ignored)
        # Not a bound method: that cycle would keep each old list in memory until a rare garbage collection.
        self.matches = lru_cache(_CACHED)(partial(_matches, self.plain, self.with_ignored))

    def beneath(self, folder: str, start: str = "", *, ignored: bool) -> Iterator[str]:
        """The names in a folder that start so. `folder` is empty or ends in `/`, as do the names of folders."""
        paths = self.with_ignored if ignored else self.plain
        at = bisect_left(paths, folder + start)
        while at < len(paths) and paths[at].startswith(folder + start):
            name, slash, _ = paths[at][len(folder) :].partition("/")
            if name:
                yield name + slash
            at = bisect_left(paths, f"{folder}{name}/\U0010ffff") if slash else at + 1


def _matches(plain: FileIndex, with_ignored: FileIndex, question: Question) -> Matches:
    paths = with_ignored if question.is_forbid else plain
    found = set(paths.matching(question.pattern, ignore_case=question.is_forbid))
    before = len(found)
    for pattern in question.less if found else ():
        found.difference_update(paths.matching(pattern, ignore_case=True))
    folders = sum(path.endswith("/") for path in found) if question.is_forbid else 0
    return Matches(len(found) - folders, nsmallest(_SHOWN, found), before - len(found), folders)
