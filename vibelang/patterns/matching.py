"""Which of many patterns a path matches."""

from collections.abc import Iterable, Iterator
from unicodedata import normalize

from vibelang.patterns.glob import Glob, parse_pattern


class PatternSet:
    """Patterns filed by their literal stem and a later literal segment, so that a path meets only a few.

    Paths are relative to the repository root, with `/` between segments. Methods answer with the pattern as written.
    """

    def __init__(self, patterns: Iterable[str], *, ignore_case: bool = False) -> None:
        self.patterns = tuple(patterns)
        self._ignore_case = ignore_case
        self._by_stem: dict[tuple[str, ...], dict[str | None, list[tuple[int, Glob]]]] = {}
        for number, pattern in enumerate(self.patterns):
            for glob in parse_pattern(self._canonical(pattern)):
                literal = next((segment for segment in glob.segments[len(glob.stem) :] if "*" not in segment), None)
                self._by_stem.setdefault(glob.stem, {}).setdefault(literal, []).append((number, glob))

    def __contains__(self, path: str) -> bool:
        return next(self._matching(self._split(path)), None) is not None

    def matching(self, path: str) -> list[str]:
        """Every pattern that matches, in the order written."""
        return [self.patterns[number] for number in sorted({n for n, _ in self._matching(self._split(path))})]

    def first(self, path: str) -> str | None:
        return self._earliest(self._matching(self._split(path)))

    def reaching_into(self, path: str) -> str | None:
        """The first pattern whose leading segments lead through `path`, were it a folder."""
        segments = self._split(path)
        return self._earliest(found for found in self._all() if found[1].reaches_into(segments))

    def covering(self, folder: str) -> str | None:
        """The first pattern that matches all that is beneath `folder`. The root is the empty string."""
        segments = self._split(folder) if folder else ()
        return self._earliest(found for found in self._matching(segments) if found[1].is_folder)

    def names(self, folder: str) -> bool:
        """Whether a pattern spells out this folder with no wildcard."""
        segments = self._split(folder)
        return any(stem[: len(segments)] == segments for stem in self._by_stem)

    def _canonical(self, text: str) -> str:
        text = normalize("NFC", text)
        return normalize("NFC", text.casefold()) if self._ignore_case else text

    def _split(self, path: str) -> tuple[str, ...]:
        return tuple(self._canonical(path).split("/"))

    def _all(self) -> Iterator[tuple[int, Glob]]:
        return (found for filed in self._by_stem.values() for globs in filed.values() for found in globs)

    def _matching(self, segments: tuple[str, ...]) -> Iterator[tuple[int, Glob]]:
        for depth in range(len(segments) + 1):
            if filed := self._by_stem.get(segments[:depth]):
                for literal in {None, *segments[depth:]}:
                    yield from (found for found in filed.get(literal, ()) if found[1].matches(segments))

    def _earliest(self, found: Iterable[tuple[int, Glob]]) -> str | None:
        number = min((number for number, _ in found), default=None)
        return None if number is None else self.patterns[number]
