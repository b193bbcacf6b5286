"""Choosing and preparing the place where the items run."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from vibelang.diagnostics import listing
from vibelang.repo.compare import compare
from vibelang.repo.git import Repository
from vibelang.repo.objects import write_commit
from vibelang.repo.state import capture
from vibelang.store.layout import write_file
from vibelang.verifier.acceptance.context import Site
from vibelang.verifier.case import Case
from vibelang.verifier.observer import Observation
from vibelang.verifier.scope import ScopeJudge


def item_environment(case: Case, seen: Observation, log_prefix: str) -> dict[str, str | None]:
    changed = f"{log_prefix}changed.txt"
    write_file(changed, os.fsencode("".join(f"{path}\n" for path in sorted(seen.code))))
    return {**case.env, "VIBE_BASE": case.base, "VIBE_CHANGED": changed}


@contextmanager
def open_site(case: Case, seen: Observation, tree: Callable[[], str], log_prefix: str) -> Iterator[Site]:
    """The checkout, unless its tracked files differ from what is judged."""
    env = item_environment(case, seen, log_prefix)
    with ExitStack() as outer:
        repo = case.repo
        if _differs_on_disk(case, seen):
            from vibelang.verifier.workspace import workspace_for

            commit = write_commit(repo, tree(), seen.state.head) if seen.judged.paths else seen.state.head
            workspace = outer.enter_context(workspace_for(case, commit))
            workspace.prepare(commit, f"{log_prefix}setup.log")
            repo, env = workspace.repo, {**env, **workspace.env}
        guard = None if case.observer.layer == "work" else TrackedFiles(repo, case)
        yield Site(repo, env, outer.enter_context(ExitStack()), guard)


class TrackedFiles:
    """Tells whether an item wrote what it may not, where the verdict's second look at the checkout would not."""

    def __init__(self, repo: Repository, case: Case) -> None:
        self._repo, self._case = repo, case
        self._state = capture(repo)
        self._lock = Lock()

    def fault(self) -> str | None:
        """Since the last call."""
        with self._lock:
            before, after = self._state, capture(self._repo)
            self._state = after
        case, changes = self._case, compare(self._repo, before, after, alone=True)
        untracked = {path for path, trio in before.paths.items() if trio.is_untracked}
        edited = [path for path, change in changes.items() if change.before and path not in untracked]
        if edited and case.observer.layer != "work":
            return f"it edited {listing(edited[:5], 'and')}, so it passed on other code than was judged"
        if self._repo is case.repo or not changes:
            return None
        barred = [
            str(found.file)
            for found in ScopeJudge(case.rules).violations(changes.values())
            if (found.reason == "forbidden" or found.file in edited) and found.reason not in case.options.waive
        ]
        return f"it edited {listing(barred[:5], 'and')}, and may not" if barred else None


def _differs_on_disk(case: Case, seen: Observation) -> bool:
    layer = case.observer.layer
    return any(not trio.is_untracked and trio.work != getattr(trio, layer) for trio in seen.state.paths.values())
