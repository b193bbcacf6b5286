"""The base: the target that a change is meant for, and the commit where the change starts."""

import re
from typing import NamedTuple

from vibelang.diagnostics import VibeError
from vibelang.repo.commits import merge_base
from vibelang.repo.git import Repository
from vibelang.repo.refs import is_ancestor, list_refs, resolve
from vibelang.repo.remote import FETCH_HINT, ORIGIN, is_partial_clone, obtain, remote_tip
from vibelang.rules.ci import CiTarget

_DEFAULT_BRANCHES = {
    "refs/remotes/origin/HEAD": "origin/HEAD",
    "refs/remotes/origin/main": "origin/main",
    "refs/remotes/origin/master": "origin/master",
    "refs/heads/main": "main",
    "refs/heads/master": "master",
}


class Base(NamedTuple):
    target: str
    """The tip that the rules are read from. In a repository with no commit it is the empty tree, as is `start`."""
    start: str
    reason: str


def find_base(repo: Repository, head: str, ref: str | None = None, job: CiTarget | None = None) -> Base:
    if ref is not None:
        target, name, why = _named(repo, ref), ref, "from --base"
    elif job:
        target, name, why = _of_job(repo, job), job.branch or (job.commit or "")[:7], job.reason
    elif head == repo.empty_tree:
        return Base(head, head, "an empty tree, as there is no commit yet")
    elif default := default_branch(repo) or _default_at_origin(repo):
        (name, target), why = default, "the default branch"
    else:
        return Base(head, head, "HEAD, as there is no default branch")
    if repo.empty_tree in (head, target):
        return Base(target, repo.empty_tree, f"an empty tree, as nothing comes before it; {name}, {why}")
    start = merge_base(repo, target, head, name)
    if job and job.head and start == head and not is_ancestor(repo, job.head, head):
        hint = "Check out the pull request, as actions/checkout does by default on the `pull_request` event."
        raise VibeError(f"the checkout is {name} itself, without the pull request's head {job.head[:7]}", hint)
    return Base(target, start, f"{name}, {why}" if start == target else f"where HEAD left {name}, {why}")


def default_branch(repo: Repository) -> tuple[str, str] | None:
    """Its name and its tip."""
    tips = list_refs(repo, *_DEFAULT_BRANCHES)
    return next(((name, tips[ref]) for ref, name in _DEFAULT_BRANCHES.items() if ref in tips), None)


def _default_at_origin(repo: Repository) -> tuple[str, str] | None:
    """A clone of one branch knows no default branch. To judge from HEAD there would pass anything."""
    if not is_partial_clone(repo):
        return None
    tip = remote_tip(repo, "HEAD", "refs/heads/main", "refs/heads/master")
    if not (found := tip and obtain(repo, tip)):
        hint = f"Name the target with `--base REF`. {FETCH_HINT}"
        raise VibeError("the clone lacks the default branch, and cannot fetch it", hint)
    return "origin/HEAD", found


def _named(repo: Repository, ref: str) -> str:
    # Git would prefer a tag of that name, which anyone who may push can make.
    branches = [f"refs/heads/{ref}", f"refs/remotes/{ref}"] if ref != "HEAD" else []
    tips = list_refs(repo, *branches) if branches else {}
    if found := next((tips[branch] for branch in branches if branch in tips), None):
        return found
    if found := resolve(repo, ref) or resolve(repo, f"refs/remotes/origin/{ref}"):
        return found
    name = ref.removeprefix("refs/remotes/").removeprefix("origin/")
    is_oid = re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", ref)
    oid = ref if is_oid else remote_tip(repo, f"refs/heads/{name}", f"refs/tags/{name}", name)
    if oid and (found := obtain(repo, oid)):
        return found
    raise VibeError(f"`{ref}` names no commit, here or at origin", f"Check the spelling. {FETCH_HINT}")


def _of_job(repo: Repository, job: CiTarget) -> str:
    if job.branch is None and job.commit is None:
        return repo.empty_tree
    found = obtain(repo, job.commit) if job.commit else None
    if job.branch:
        # A runner may keep its clone between jobs, so what the clone remembers of the branch comes second.
        tip = remote_tip(repo, f"refs/heads/{job.branch}", remote=job.remote)
        found = tip and obtain(repo, tip, job.remote)
        if not found and job.remote != ORIGIN:
            hint = "Run the pipeline in the parent project, or fetch its branch and name that with `--base REF`."
            raise VibeError(f"this is a fork, and {job.branch} of {job.remote} cannot be fetched", hint)
        found = found or resolve(repo, f"refs/remotes/origin/{job.branch}")
    if not found:
        raise VibeError(f"the clone lacks {job.branch or job.commit}, {job.reason}, and cannot fetch it", FETCH_HINT)
    return found
