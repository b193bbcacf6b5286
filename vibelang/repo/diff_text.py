"""A change as a unified diff, for a reader."""

from collections.abc import Iterable

from vibelang.model.change import SUBMODULE, Entry, FileChange
from vibelang.repo.git import Repository
from vibelang.repo.objects import read_objects, write_tree

_SNIFFED_BYTES = 8000
_FILES_AT_ONCE = 200


def diff_text(repo: Repository, changes: Iterable[FileChange]) -> str:
    """No attribute or driver hides a text. A file that is none, or that git does not hold, is only named."""
    changes = sorted(changes, key=lambda change: change.path)
    blobs = {entry.oid for change in changes for entry in (change.before, change.after) if entry and entry.is_blob}
    binary = _binary(repo, sorted(blobs))

    def is_shown(entry: Entry | None) -> bool:
        return entry is None or entry.mode == SUBMODULE or (entry.is_blob and entry.oid not in binary)

    shown = {change.path: change for change in changes if is_shown(change.before) and is_shown(change.after)}
    before = write_tree(repo, repo.empty_tree, {path: each.before for path, each in shown.items() if each.before})
    after = write_tree(repo, repo.empty_tree, {path: each.after for path, each in shown.items() if each.after})
    flags = ("-r", "--patch", "--text", "--find-renames", "--unified=8", "--ignore-submodules=none")
    patch = repo.run("-c", "core.quotePath=false", "diff-tree", *flags, before, after).decode(errors="replace")
    named = (f"Not shown, as binary or private: {c.path!r} ({c.verb})\n" for c in changes if c.path not in shown)
    return patch + "".join(named)


def _binary(repo: Repository, blobs: list[str]) -> set[str]:
    batches = (blobs[at : at + _FILES_AT_ONCE] for at in range(0, len(blobs), _FILES_AT_ONCE))
    return {
        oid
        for batch in batches
        for oid, content in zip(batch, read_objects(repo, batch), strict=True)
        if content is None or b"\0" in content[:_SNIFFED_BYTES]
    }
