"""Locks that the kernel holds, so that they end with the process, also after `kill -9`."""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository
from vibelang.store.layout import private_path


def working_tree_lock(repo: Repository) -> AbstractContextManager[None]:
    """One run, undo or redo at a time in a working tree."""
    return _lock(private_path(repo, "lock"), "in this working tree")


def change_lock(repo: Repository, slug: str) -> AbstractContextManager[None]:
    """One workspace at a time for a change."""
    return _lock(private_path(repo, "locks", slug), f"on `{slug}`")


@contextmanager
def _lock(path: str, where: str) -> Iterator[None]:
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VibeError(f"another vibe is at work {where}", "Wait for it to end, or stop it.") from None
        yield
