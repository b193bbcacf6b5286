"""A linked worktree outside the user's own."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vibelang.process.signals import uninterrupted
from vibelang.repo.git import Repository
from vibelang.repo.linked import add_worktree, remove_folder, remove_worktree


@contextmanager
def temporary_worktree(repo: Repository, commit: str) -> Iterator[Repository]:
    """It has the checkout's folder name, a detached HEAD at the commit, and no files until `switch_to`."""
    with ExitStack() as cleanup:
        with uninterrupted():
            worktree = add_worktree(repo, commit)
            cleanup.callback(remove_worktree, worktree)
        yield worktree


def switch_to(worktree: Repository, commit: str) -> None:
    """Make HEAD, the index and the tracked files those of the commit. Other files stay."""
    worktree.run("read-tree", "-u", "--reset", commit)
    worktree.run("update-ref", "--no-deref", "HEAD", commit)


def empty_out(worktree: Repository) -> None:
    """Remove every file, whether tracked, new or ignored, so that nothing made for one state serves the next."""
    with uninterrupted():
        remove_folder(worktree.root)
        os.mkdir(worktree.root)
        with open(worktree.path(".git"), "xb") as link:
            link.write(os.fsencode(f"gitdir: {worktree.git_dir}\n"))
        worktree.run("read-tree", "--empty")
