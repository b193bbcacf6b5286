"""A revision keeps the comments of the file that it replaces."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from vibelang.diagnostics import Source
from vibelang.syntax.formatter import format_source
from vibelang.syntax.parser import parse
from vibelang.syntax.tree import Clause, Document

INFERRED = "inferred"
PROJECTS_TESTS = f"{INFERRED}: the project's test command"
Key = tuple[tuple[str, ...], ...]
"""A clause's words, after those of the clauses around it."""


def with_comments_of(old: Document, text: str) -> str:
    """Each goes back to its line. If that is gone, it goes to the top of the nearest thing that was around it."""
    new = parse(Source("draft", text))
    places = dict(reversed(list(_keyed(new.declarations))))
    # A change that has a new title is still the one in its position.
    renamed: dict[Key, Key] = {
        (_words(before),): (_words(after),)
        for before, after in zip(old.declarations, new.declarations, strict=False)
        if (_words(before),) not in places
    }
    anchors = list(_keyed(old.declarations))
    starts = [clause.span.start for _, clause in anchors]
    additions: list[tuple[int, str]] = []
    for comment in old.comments:
        at = bisect_right(starts, comment.span.start)
        trails = at > 0 and "\n" not in old.source.text[starts[at - 1] : comment.span.start]
        key = anchors[at - trails][0] if at - trails < len(anchors) else ()
        key = renamed.get(key[:1], key[:1]) + key[1:]
        if key in places and trails:
            additions.append((text.index("\n", places[key].head_span.end), f" {comment.raw}"))
        elif key in places or not comment.raw.startswith(f"// {INFERRED}"):
            while key and key not in places:
                key = key[:-1]
            start = text.rfind("\n", 0, places[key].span.start) + 1 if key else len(text)
            additions.append((start, f"{comment.raw}\n"))
    for position, addition in sorted(additions, key=lambda each: each[0])[::-1]:
        text = text[:position] + addition + text[position:]
    return format_source(Source("draft", text))


def _keyed(clauses: Sequence[Clause], around: Key = ()) -> Iterator[tuple[Key, Clause]]:
    """Down to the items: a comment among an item's options belongs to the item."""
    for clause in clauses:
        yield (key := (*around, _words(clause))), clause
        if len(key) < 3:
            yield from _keyed(clause.clauses, key)


def _words(clause: Clause) -> tuple[str, ...]:
    return (clause.kind, *(value.text for value in clause.values if (value.role, value.text) != ("change_kind", "add")))
