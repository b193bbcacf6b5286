"""Getting missing commits from a remote. Nothing here moves a ref."""

import os

from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository
from vibelang.repo.refs import resolve

ORIGIN = "origin"
FETCH_HINT = (
    "Fetch the history first: `fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` in GitLab CI,"
    " or `git fetch --unshallow`."
)
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")


def shallow_boundary(repo: Repository) -> set[str]:
    """The commits whose parents the clone lacks. Git also lists a root commit there, if the depth ended at it."""
    try:
        with open(os.path.join(repo.common_dir, "shallow"), encoding="ascii") as file:
            return set(file.read().split())
    except FileNotFoundError:
        return set()


def cut_off(repo: Repository, commits: set[str]) -> bool:
    """Whether any of the commits has a parent that the clone lacks."""
    ends = commits & shallow_boundary(repo)
    return any(repo.run("cat-file", "commit", end).split(b"\n")[1].startswith(b"parent ") for end in ends)


def remote_tip(repo: Repository, *refs: str, remote: str = ORIGIN) -> str | None:
    """The commit of the first of these full ref names that the remote has now."""
    lines = (repo.ask("ls-remote", "--", remote, *refs) or "").split("\n")
    tips = {line.split("\t")[1]: line.split("\t")[0] for line in lines if line}
    return next((tips[ref] for ref in refs if ref in tips), None)


def is_partial_clone(repo: Repository) -> bool:
    """Whether it takes only some of origin's branches or history."""
    refspecs = repo.ask("config", "--get-all", f"remote.{ORIGIN}.fetch")
    return refspecs is not None and ("*" not in refspecs or bool(shallow_boundary(repo)))


def obtain(repo: Repository, oid: str, remote: str = ORIGIN) -> str | None:
    """The commit that a full object name stands for, fetched if need be."""
    if found := resolve(repo, oid):
        return found
    # Only origin is asked for more history later.
    depth = ["--depth=1"] if remote == ORIGIN and shallow_boundary(repo) else []
    repo.call(*_FETCH, *depth, "--", remote, oid)
    return resolve(repo, oid)


class Deepener:
    """Each call fetches several times as much history as the one before."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._depth = 8

    def deepen(self, purpose: str) -> None:
        before = shallow_boundary(self._repo)
        self._depth *= 8
        done = self._repo.call(*_FETCH, f"--deepen={self._depth}", "--", ORIGIN, *sorted(before))
        if shallow_boundary(self._repo) == before:
            said = done.stderr.decode(errors="replace").strip().split("\n")[0]
            raise VibeError(f"the clone is too shallow {purpose}, and origin gave no more\n{said}".rstrip(), FETCH_HINT)
