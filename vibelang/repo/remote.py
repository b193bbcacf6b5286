"""Getting missing commits from `origin`. Nothing here moves a ref."""

import os

from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository
from vibelang.repo.refs import resolve

FETCH_HINT = (
    "Fetch the history first: `fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` in GitLab CI,"
    " or `git fetch --unshallow`."
)
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")


def shallow_boundary(repo: Repository) -> set[str]:
    """The commits whose parents the clone lacks."""
    try:
        with open(os.path.join(repo.common_dir, "shallow"), encoding="ascii") as file:
            return set(file.read().split())
    except FileNotFoundError:
        return set()


def remote_tip(repo: Repository, *refs: str) -> str | None:
    """The commit of the first of these full ref names that `origin` has now."""
    lines = (repo.ask("ls-remote", "--", "origin", *refs) or "").split("\n")
    tips = {line.split("\t")[1]: line.split("\t")[0] for line in lines if line}
    return next((tips[ref] for ref in refs if ref in tips), None)


def obtain(repo: Repository, oid: str) -> str | None:
    """The commit that a full object name stands for, fetched if need be."""
    if found := resolve(repo, oid):
        return found
    repo.call(*_FETCH, *(["--depth=1"] if shallow_boundary(repo) else []), "--", "origin", oid)
    return resolve(repo, oid)


class Deepener:
    """Each call fetches several times as much history as the one before."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._depth = 8

    def deepen(self, purpose: str) -> None:
        before = shallow_boundary(self._repo)
        self._depth *= 8
        done = self._repo.call(*_FETCH, f"--deepen={self._depth}", "--", "origin", *sorted(before))
        if shallow_boundary(self._repo) == before:
            said = done.stderr.decode(errors="replace").strip().split("\n")[0]
            raise VibeError(f"the clone is too shallow {purpose}, and origin gave no more\n{said}".rstrip(), FETCH_HINT)
