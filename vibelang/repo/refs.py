"""Branches, the stash, HEAD, and operations that were left open."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vibelang.repo.git import Repository, records

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}
OPERATION_FILES = (
    *_OPERATIONS,
    "MERGE_MSG",
    "MERGE_MODE",
    "MERGE_AUTOSTASH",
    "SQUASH_MSG",
    "REBASE_HEAD",
    "AUTO_MERGE",
)
_REASON = "vibe: restore a saved state"


class StashEntry(NamedTuple):
    commit: str
    message: str


def open_operation(repo: Repository) -> str | None:
    return next((name for file, name in _OPERATIONS.items() if os.path.lexists(os.path.join(repo.git_dir, file))), None)


def list_refs(repo: Repository, *prefixes: str) -> dict[str, str]:
    lines = repo.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).split("\n")
    return dict(line.split(" ") for line in lines if line)


def branches_and_stash(repo: Repository) -> tuple[dict[str, str], tuple[StashEntry, ...]]:
    """The stash comes newest first."""
    branches = list_refs(repo, "refs/heads/", "refs/stash")
    if not branches.pop("refs/stash", None):
        return branches, ()
    log = records(repo.run("log", "--walk-reflogs", "-z", "--format=%H %gs", "refs/stash", "--"))
    return branches, tuple(StashEntry(*line.split(" ", 1)) for line in log)


def resolve(repo: Repository, name: str) -> str | None:
    return repo.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")


def head_commit(repo: Repository) -> str:
    return resolve(repo, "HEAD") or repo.empty_tree


def is_ancestor(repo: Repository, older: str, newer: str) -> bool:
    return repo.ask("merge-base", "--is-ancestor", older, newer) is not None


def set_head(repo: Repository, branch: str | None, commit: str) -> None:
    if branch is None:
        # `git status` reads this form of the message to say where HEAD is detached.
        repo.run("update-ref", "-m", f"checkout: moving from HEAD to {commit}", "--no-deref", "HEAD", commit)
        return
    repo.run("update-ref", "-m", _REASON, *(("-d", branch) if commit == repo.empty_tree else (branch, commit)))
    repo.run("symbolic-ref", "-m", _REASON, "HEAD", branch)


def set_branches(repo: Repository, branches: Mapping[str, str]) -> None:
    """One that a newer branch stands in the way of, as `a/b` does of `a`, comes back under `vibe-restored/`."""
    for branch, commit in branches.items():
        if repo.ask("update-ref", "-m", _REASON, branch, commit) is None:
            repo.run("update-ref", "-m", _REASON, branch.replace("refs/heads/", "refs/heads/vibe-restored/", 1), commit)


def set_stash(repo: Repository, entries: Sequence[StashEntry]) -> None:
    repo.run("update-ref", "-d", "refs/stash")
    for entry in reversed(entries):
        repo.run("update-ref", "--create-reflog", "-m", entry.message or "stash", "refs/stash", entry.commit)


def checked_out_branches(repo: Repository) -> set[str]:
    lines = records(repo.run("worktree", "list", "--porcelain", "-z"))
    return {line.removeprefix("branch ") for line in lines if line.startswith("branch ")}
