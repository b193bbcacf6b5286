"""One run, undo or redo at a time in a working tree."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository
from vibelang.store.layout import private_path


@contextmanager
def working_tree_lock(repo: Repository) -> Iterator[None]:
    """The kernel holds the lock, so it ends with the process, also after `kill -9`."""
    with open(private_path(repo, "lock"), "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VibeError("another vibe is at work in this working tree", "Wait for it to end, or stop it.") from None
        yield
