"""Filling a workspace's submodules from the checkout's own copies. Nothing is fetched."""

import os

from vibelang.model.change import SUBMODULE
from vibelang.process.environment import GIT_LOCATION
from vibelang.repo.git import Repository
from vibelang.repo.objects import list_tree
from vibelang.repo.refs import resolve
from vibelang.repo.state import open_nested
from vibelang.repo.worktree import switch_to


def fill_submodules(workspace: Repository, commit: str, checkout: Repository) -> None:
    """One whose commit the checkout lacks stays empty, for `setup` to fetch."""
    if not os.path.isfile(workspace.path(".gitmodules")):
        return
    for path, entry in list_tree(workspace, commit).items():
        if entry.mode == SUBMODULE and (source := open_nested(checkout, path)) and resolve(source, entry.oid):
            copy = open_nested(workspace, path) or _borrow(source, workspace.path(path))
            switch_to(copy, entry.oid)
            fill_submodules(copy, entry.oid, source)


def _borrow(source: Repository, folder: str) -> Repository:
    """A clone that reads the source's objects in place, and has the source's own origin."""
    flags = ("--quiet", "--shared", "--no-checkout", "--origin=origin")
    allowed = {"GIT_ALLOW_PROTOCOL": "file", **dict.fromkeys(GIT_LOCATION)}
    source.run("clone", *flags, "--", source.root, folder, env=allowed)
    copy = Repository(folder, inherit=False)
    if url := source.ask("config", "remote.origin.url"):
        copy.run("config", "--", "remote.origin.url", url)
    return copy
