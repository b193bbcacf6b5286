"""The files that no git tree holds: huge untracked ones, and uncommitted work in a submodule."""

import os
import shutil
from collections.abc import Iterable, Iterator

from vibelang.model.change import PRIVATE
from vibelang.repo.git import Repository
from vibelang.repo.state import State


def unstored_paths(state: State) -> Iterator[str]:
    yield from (path for path, trio in state.paths.items() if trio.work and trio.work.oid.startswith(PRIVATE))
    yield from _uncommitted_within(state)


def _uncommitted_within(state: State) -> Iterator[str]:
    for folder, inner in state.nested.items():
        yield from (f"{folder}/{path}" for path in (*inner.paths, *_uncommitted_within(inner)))


def mirror(paths: Iterable[str], source: Repository, workspace: Repository) -> None:
    """Make these files of the workspace as they are in the source, also where that means absent."""
    for path in paths:
        original, copy = source.path(path), workspace.path(path)
        folder = os.path.dirname(copy)
        if os.path.realpath(folder) != folder:  # a link could lead out of the workspace
            continue
        if _is_file_or_link(copy):
            os.unlink(copy)
        if _is_file_or_link(original):
            if os.path.isdir(copy):
                shutil.rmtree(copy)
            os.makedirs(folder, exist_ok=True)
            shutil.copy2(original, copy, follow_symlinks=False)


def _is_file_or_link(path: str) -> bool:
    return os.path.islink(path) or os.path.isfile(path)
