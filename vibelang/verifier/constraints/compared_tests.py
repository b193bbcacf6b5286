"""Parsing both sides of the changed test files, and comparing their tests."""

from collections.abc import Iterable, Iterator

from vibelang.ecosystems.source import MAX_CHARACTERS, first_error, grammar_of, parse_both
from vibelang.ecosystems.suites import language_of, sites_of
from vibelang.ecosystems.suites.weakening import Comparison
from vibelang.repo.contents import Content, Edit
from vibelang.verifier.constraints.view import Finding, View, unread

_IN_PART = "its tests were compared only in part"


def compare_tests(view: View, read: Iterable[tuple[Edit, Content, Content]]) -> Iterator[Finding]:
    comparisons: dict[str, Comparison] = {}
    garbled: dict[str, tuple[str, Finding]] = {}
    removed = []
    for edit, before, after in read:
        path, grammar = edit.path, grammar_of(edit.path) or ""
        removed += [] if edit.after else [f"/{path}"]
        if before.unread or after.unread or max(len(before.text), len(after.text)) > MAX_CHARACTERS:
            yield unread(path, before.unread or after.unread or "is too large to parse", "its tests were not compared")
            continue
        old, new = parse_both(grammar, before.text, after.text)
        view.measure(edit, new)
        if line := first_error(new):
            garbled[path] = after.text, unread(path, f"does not parse at line {line}", _IN_PART)
            yield from () if old.has_error else [garbled[path][1]]
        comparison = comparisons.setdefault(language_of(grammar), Comparison())
        comparison.add(path, sites_of(grammar, old, path), sites_of(grammar, new, path))
    for found in (found for comparison in comparisons.values() for found in comparison.weakenings()):
        if found.deleted and found.path in garbled and found.deleted.text in garbled[found.path][0]:
            yield garbled[found.path][1]
        elif not (found.deleted and _went_with_its_file(found.deleted.name[-1], removed)):
            yield Finding(found.path, found.line, found.what, is_doubtful=found.is_doubtful)


def _went_with_its_file(name: str, removed: list[str]) -> bool:
    """For Rust's `mod tests;`. The tests of that file are then judged one by one."""
    module = name.removeprefix("mod ")
    return module != name and any(path.endswith((f"/{module}.rs", f"/{module}/mod.rs")) for path in removed)
