"""Merging and committing without a working tree, and so without hooks."""

import os
from collections.abc import Sequence

from vibelang.repo.git import Repository, records
from vibelang.repo.objects import write_commit


class Conflict(Exception):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(", ".join(paths))
        self.paths = paths


def merge_commits(repo: Repository, one: str, other: str) -> str:
    """A commit that holds both. The same two always give the same one."""
    base = repo.ask("merge-base", one, other)
    if base in (one, other):
        return other if base == one else one
    arguments = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", one, other)
    done = repo.call(*arguments)
    tree, *conflicts = records(done.stdout if done.returncode == 1 and done.stdout else repo.run(*arguments))
    if done.returncode:
        raise Conflict([path for path in conflicts if path])
    return write_commit(repo, tree, one, other)


def commit_as_user(repo: Repository, tree: str, parent: str, message: str) -> str:
    """By the user, or by vibe where git knows of no user: work must not be lost for want of a name."""
    nobody = () if repo.ask("var", "GIT_COMMITTER_IDENT") else ("-c", "user.name=vibe", "-c", "user.email=vibe@invalid")
    return repo.text(*nobody, "commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=os.fsencode(message))
