"""Git's lock files, and replacing the user's index under its lock as git would."""

import os
import time
from contextlib import suppress

from vibelang.diagnostics import VibeError
from vibelang.repo.git import GitError, Repository
from vibelang.repo.state import State, capture
from vibelang.store.aside import Aside
from vibelang.store.layout import new_id
from vibelang.store.snapshot import Snapshot
from vibelang.store.vault import Copy, Vault, describe

_PATIENCE_SECONDS = 3


def wait_for_locks(repo: Repository, branch: str | None) -> None:
    """A lock that stays while no git process is at work in this repository was left by one that was killed."""
    guarded = [
        repo.index_file,
        os.path.join(repo.git_dir, "HEAD"),
        *([os.path.join(repo.common_dir, branch)] if branch else []),
    ]
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for lock in (f"{path}.lock" for path in guarded):
        while os.path.lexists(lock):
            time.sleep(0.2)
            if not _git_is_at_work(repo, lock):
                with suppress(FileNotFoundError):
                    os.unlink(lock)
            elif time.monotonic() > deadline:
                raise VibeError(f"another git process holds {lock}", "Let it finish.")


def replace_index(repo: Repository, vault: Vault, saved: Copy | None) -> None:
    if saved and saved.is_like(describe(repo.index_file)):
        return
    lock = f"{repo.index_file}.lock"
    if saved is None:
        with suppress(FileNotFoundError):
            os.unlink(repo.index_file)
        return
    os.close(os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    try:
        vault.write(saved, lock, with_time=True)  # with a newer time git would trust entries that are stale
        os.replace(lock, repo.index_file)
    except OSError:
        with suppress(OSError):
            os.unlink(lock)
        raise


def _git_is_at_work(repo: Repository, lock: str) -> bool:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if not (process.cwd() + "/").startswith(repo.root + "/"):
                continue
            if process.name().startswith("git") or any(file.path == lock for file in process.open_files()):
                return True
    return False


def capture_mending_index(repo: Repository, start: Snapshot) -> State:
    """An index that git cannot read is moved aside, and the start's takes its place."""
    try:
        return capture(repo, start.state)
    except GitError:
        if repo.ask("rev-parse", "--git-dir") is None or repo.ask("ls-files", "--", "-") is not None:
            raise
    Aside(repo, new_id(), "setup").take(repo.index_file, "index")
    replace_index(repo, Vault(repo), start.index)
    return capture(repo, start.state)
