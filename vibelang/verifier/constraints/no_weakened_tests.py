"""`no weakened tests`, and the notice that stands for it where no contract has the rule."""

import posixpath
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import TypeVar

from vibelang.diagnostics import counted
from vibelang.ecosystems import is_data, is_manifest, may_hold_tests, name_of, steers_checks
from vibelang.repo.contents import Content, Edit
from vibelang.verifier.constraints.view import Finding, View, line_with, unread

T = TypeVar("T")
Read = list[tuple[Edit, Content, Content]]
_UNCOMPARED = "its tests were not compared"


def weakened_tests(view: View) -> Iterator[Finding]:
    if tests := [edit for edit in view.edits if may_hold_tests(edit.path)]:
        yield from _in_tests(view, tests)
    if settings := [edit for edit in view.edits if _may_configure(edit.path)]:
        read = list(view.contents.of(settings))
        yield from _new_exclusions(read)
        yield from _narrowed_paths(view, read)


def _in_tests(view: View, edits: list[Edit]) -> Iterator[Finding]:
    from vibelang.ecosystems.source import MAX_CHARACTERS, first_error, grammar_of, parse
    from vibelang.ecosystems.suites import units_of
    from vibelang.ecosystems.suites.weakening import Comparison

    comparisons: dict[str, Comparison] = {}
    garbled: dict[str, str] = {}
    for (path, *_), before, after in view.contents.of(edits):
        grammar = grammar_of(path) or ""
        if before.unread or after.unread or max(len(before.text), len(after.text)) > MAX_CHARACTERS:
            yield unread(path, before.unread or after.unread or "is too large to parse", _UNCOMPARED)
        elif grammar != "rust" or "test" in path or "test" in before.text or "test" in after.text:
            old, new = parse(grammar, before.text), parse(grammar, after.text)
            if new.has_error:
                garbled[path] = after.text
            if new.has_error and not old.has_error:
                yield unread(path, f"does not parse at line {first_error(new)}", "its tests were compared only in part")
            comparison = comparisons.setdefault(grammar if grammar in ("python", "go", "rust") else "", Comparison())
            comparison.add(path, units_of(grammar, old, path), units_of(grammar, new, path))
    for comparison in comparisons.values():
        for found in comparison.weakenings():
            if found.deleted and found.deleted.is_written_in(garbled.get(found.path, "")):
                yield unread(found.path, "does not parse in full", "its tests were compared only in part")
            else:
                yield Finding(found.path, found.line, found.what)


def _may_configure(path: str) -> bool:
    return (steers_checks(path) or is_manifest(path) or name_of(path).startswith("vite.config.")) and not is_data(path)


def _new_exclusions(read: Read) -> Iterator[Finding]:
    from vibelang.ecosystems.exclusions import exclusions

    # A setting may move to another file of its folder, or with its file.
    had = [(edit, _or_none(exclusions, edit, before) or set()) for edit, before, _ in read]
    for edit, before, after in read:
        folder = posixpath.dirname(edit.path)
        known = {each for e, old in had if posixpath.dirname(e.path) == folder or not e.after for each in old}
        for key, value in sorted((_or_none(exclusions, edit, after) or set()) - known):
            line = line_with(value or key, before.text, after.text) or line_with(key, before.text, after.text)
            yield Finding(edit.path, line, f"tests are left out by `{f'{key} {value}'.strip()}`")


def _narrowed_paths(view: View, read: Read) -> Iterator[Finding]:
    """pytest's `testpaths` and `python_files` are a deselection only if some test falls outside them."""
    from vibelang.ecosystems.exclusions import pytest_options, words_of

    def selected(options: dict[str, object], folder: str) -> set[str]:
        roots = [posixpath.normpath(posixpath.join(folder, r)) for r in words_of(options.get("testpaths")) or ["."]]
        names = words_of(options.get("python_files")) or ["test_*.py", "*_test.py"]
        return {
            path
            for path in view.files_now
            if path.endswith(".py")
            and any(fnmatchcase(f"/{path}", f"*/{name}") for name in names)
            and not is_data(path)
            if any(root == "." or fnmatchcase(f"{path}/", f"{root}/*") for root in roots)
        }

    had = {posixpath.dirname(e.path): old for e, before, _ in read if (old := _or_none(pytest_options, e, before))}
    for edit, before, after in read:
        folder = posixpath.dirname(edit.path)
        old, new = had.get(folder, {}), _or_none(pytest_options, edit, after) or {}
        key = next((key for key in ("testpaths", "python_files") if key in new and new[key] != old.get(key)), None)
        if key and (lost := sorted((selected(old, folder) - selected(new, folder)) & view.files_at_start.keys())):
            what = f"`{key}` leaves out {counted(len(lost), 'test file')}, such as {lost[0]}"
            yield Finding(edit.path, line_with(key, before.text, after.text), what)


def _or_none(read: Callable[[str, str], T], edit: Edit, content: Content) -> T | None:
    """No runner gets past a configuration that does not parse."""
    try:
        return read(edit.path, content.text)
    except (ValueError, RecursionError):
        return None
