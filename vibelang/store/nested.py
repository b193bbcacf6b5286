"""Keeping a nested repository's own git folder, and putting it back when the agent has moved or deleted it."""

import os
import shutil

from vibelang.repo.git import Repository
from vibelang.store.layout import private_path


def spare_folder(home: Repository, snapshot_id: str) -> str:
    return private_path(home, "repositories", snapshot_id)


def keep_git_folder(home: Repository, inner: Repository, snapshot_id: str) -> None:
    shutil.copytree(inner.git_dir, spare_folder(home, snapshot_id), symlinks=True, copy_function=_share, ignore=_skip)


def put_back_git_folder(home: Repository, snapshot_id: str, git_dir: str) -> None:
    """One that is there gets its configuration back, since `git mv` writes the working tree's path into it."""
    spare = spare_folder(home, snapshot_id)
    if not os.path.isdir(spare):
        return
    if not os.path.exists(os.path.join(git_dir, "HEAD")):
        shutil.copytree(spare, git_dir, symlinks=True, dirs_exist_ok=True)
    elif os.path.exists(config := os.path.join(spare, "config")):
        shutil.copyfile(config, os.path.join(git_dir, "config"))


def _share(source: str, target: str) -> None:
    """Objects never change, so a hard link is as good as a copy."""
    if "/objects/" in source and os.lstat(source).st_dev == os.lstat(os.path.dirname(target)).st_dev:
        os.link(source, target)
    else:
        shutil.copy2(source, target)


def _skip(_folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith((".ipc", ".lock", ".sample"))]
