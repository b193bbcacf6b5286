"""Bringing back HEAD, branches and the stash."""

import os

from vibelang.repo import refs
from vibelang.repo.git import Repository
from vibelang.store.aside import Aside
from vibelang.store.snapshot import Snapshot


def restore_head(home: Repository, repo: Repository, target: Snapshot, present: Snapshot) -> None:
    """An open merge or rebase is ended by moving its files aside, so that `redo` can open it again."""
    ended = Aside(home, present.id, "operation")
    for name in refs.OPERATION_FILES:
        if os.path.lexists(path := os.path.join(repo.git_dir, name)):
            ended.take(path, name)
    Aside(home, target.id, "operation").bring_back(repo.git_dir)
    if (target.state.head, target.state.branch) != (present.state.head, present.state.branch):
        refs.set_head(repo, target.state.branch, target.state.head)


def put_back_lost_refs(repo: Repository, target: Snapshot, present: Snapshot, *, every_branch: bool) -> None:
    """`every_branch` also mends other branches that were rewound: right when only the agent can have done it."""

    def is_lost(branch: str) -> bool:
        if branch not in present.branches:
            return True
        ours = every_branch or branch == present.state.branch
        return ours and not refs.is_ancestor(repo, target.branches[branch], present.branches[branch])

    moved = {name: tip for name, tip in target.branches.items() if present.branches.get(name) != tip}
    in_use = refs.checked_out_branches(repo) if moved else set()
    refs.set_branches(repo, {name: tip for name, tip in moved.items() if name not in in_use and is_lost(name)})
    if not set(target.stash) <= set(present.stash):
        refs.set_stash(repo, [*(entry for entry in present.stash if entry not in target.stash), *target.stash])
