"""A linked worktree outside the user's own."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from vibelang.diagnostics import VibeError
from vibelang.process.signals import uninterrupted
from vibelang.repo.git import Repository


@contextmanager
def temporary_worktree(repo: Repository, commit: str) -> Iterator[Repository]:
    """It has the checkout's folder name, a detached HEAD at the commit, and no files until `switch_to`."""
    parent = os.path.realpath(tempfile.mkdtemp(prefix="vibe-workspace-"))
    folder = os.path.join(parent, os.path.basename(repo.root))
    git_dir = None
    try:
        if parent.startswith(repo.root + "/"):
            raise VibeError("the temporary folder lies inside the repository", "Set TMPDIR to a folder outside it.")
        with uninterrupted():
            repo.run(
                "worktree", "add", "--quiet", "--detach", "--no-checkout", folder, commit, env={"GIT_INDEX_FILE": None}
            )
            worktree = Repository(folder, inherit=False)
            git_dir = worktree.git_dir
        yield worktree
    finally:
        with uninterrupted():
            # Not `worktree prune`, which would also forget a worktree of the user's on an unmounted disk.
            for made in filter(None, (parent, git_dir)):
                remove_folder(made)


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


def remove_folder(folder: str) -> None:
    """Also where a tool has made folders read-only, as Go does with its module cache."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        os.chmod(folder, 0o700)
        for parent, children, _ in os.walk(folder):
            for child in children:
                if not os.path.islink(path := os.path.join(parent, child)):
                    os.chmod(path, 0o700)
        shutil.rmtree(folder)
