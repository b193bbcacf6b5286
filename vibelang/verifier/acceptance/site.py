"""Choosing and preparing the place where the items run."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from vibelang.repo.compare import compare
from vibelang.repo.git import Repository
from vibelang.repo.objects import write_commit
from vibelang.repo.state import capture
from vibelang.store.layout import write_file
from vibelang.verifier.acceptance.context import Site
from vibelang.verifier.case import Case
from vibelang.verifier.observer import Observation


def item_environment(case: Case, seen: Observation, log_prefix: str) -> dict[str, str | None]:
    listing = f"{log_prefix}changed.txt"
    write_file(listing, os.fsencode("".join(f"{path}\n" for path in sorted(seen.code))))
    return {"VIBE_BASE": case.base, "VIBE_CHANGED": listing}


@contextmanager
def open_site(case: Case, seen: Observation, tree: Callable[[], str], log_prefix: str) -> Iterator[Site]:
    """The checkout, unless its tracked files differ from what is judged."""
    env = item_environment(case, seen, log_prefix)
    with ExitStack() as outer:
        repo = case.repo
        if _differs_on_disk(case, seen):
            from vibelang.verifier.workspace import fresh_workspace

            commit = write_commit(repo, tree(), seen.state.head) if seen.judged.paths else seen.state.head
            workspace = outer.enter_context(fresh_workspace(repo, commit, case.rules.config, case.progress))
            workspace.prepare(commit, f"{log_prefix}setup.log")
            repo, env = workspace.repo, {**workspace.env, **env}
        yield Site(repo, env, outer.enter_context(ExitStack()))


class TrackedFiles:
    """Tells which tracked files an item edited: it then passed on other code than was judged."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._state = capture(repo)

    def edited(self) -> list[str]:
        before, self._state = self._state, capture(self._repo)
        untracked = {path for path, trio in before.paths.items() if trio.is_untracked}
        changes = compare(self._repo, before, self._state, alone=True)
        return [path for path, change in changes.items() if change.before and path not in untracked]


def _differs_on_disk(case: Case, seen: Observation) -> bool:
    layer = case.observer.layer
    return any(not trio.is_untracked and trio.work != getattr(trio, layer) for trio in seen.state.paths.values())
