"""A throwaway copy of a repository. Unlike a worktree, it shares no ref, stash or setting with the original."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from vibelang.process.environment import GIT_LOCATION
from vibelang.process.signals import uninterrupted
from vibelang.repo.git import Repository
from vibelang.repo.linked import remove_folder
from vibelang.repo.listing import list_files


@contextmanager
def scratch_copy(repo: Repository) -> Iterator[str]:
    """Its root. It has the history and the files as they are now, but no ignored file and no submodule's."""
    parent = os.path.realpath(tempfile.mkdtemp(prefix="vibe-copy-"))
    try:
        root, paths = os.path.join(parent, os.path.basename(repo.root)), list_files(repo)
        flags = ("--quiet", "--shared", "--no-checkout", "--origin", "origin")
        repo.run("clone", *flags, "--", repo.root, root, env=dict.fromkeys(GIT_LOCATION))
        copy = Repository(root, inherit=False)
        copy.run("remote", "remove", "origin")
        copy.call("read-tree", "HEAD")  # there may be no commit yet
        # Links come last, so that no file is written through one.
        for path in sorted(paths, key=lambda path: os.path.islink(repo.path(path))):
            _copy(repo.root, root, path)
        yield root
    finally:
        with uninterrupted():
            remove_folder(parent)


def _copy(old_root: str, new_root: str, path: str) -> None:
    """A link is kept only if it leads to a place inside, and then it leads to that place in the copy."""
    old, new = os.path.join(old_root, path), os.path.join(new_root, path)
    is_link = os.path.islink(old)
    if os.path.lexists(new) or not (is_link or (os.path.isfile(old) and os.access(old, os.R_OK))):
        return
    os.makedirs(os.path.dirname(new), exist_ok=True)
    if not is_link:
        shutil.copy(old, new)
    elif (target := os.path.realpath(old)).startswith(f"{old_root}/"):
        os.symlink(os.path.relpath(target, os.path.dirname(old)), new)
