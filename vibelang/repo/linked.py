"""Making and removing a linked worktree outside the user's own."""

import os
import shutil
import tempfile

from vibelang.diagnostics import VibeError
from vibelang.process.signals import uninterrupted
from vibelang.repo.git import Repository


def add_worktree(repo: Repository, commit: str) -> Repository:
    """It has the checkout's folder name, a detached HEAD at the commit, and no files yet."""
    with uninterrupted():
        parent = os.path.realpath(tempfile.mkdtemp(prefix="vibe-workspace-"))
        folder = os.path.join(parent, os.path.basename(repo.root))
        try:
            if parent.startswith(repo.root + "/"):
                raise VibeError("the temporary folder lies inside the repository", "Set TMPDIR to a folder outside it.")
            arguments = ("worktree", "add", "--quiet", "--detach", "--no-checkout", folder, commit)
            repo.run(*arguments, env={"GIT_INDEX_FILE": None})
            return Repository(folder, inherit=False)
        except BaseException:
            remove_folder(parent)
            raise


def remove_worktree(worktree: Repository) -> None:
    """Not by `worktree prune`, which would also forget a worktree of the user's on an unmounted disk."""
    with uninterrupted():
        remove_folder(os.path.dirname(worktree.root))
        remove_folder(worktree.git_dir)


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
