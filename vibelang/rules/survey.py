"""All that a verdict needs of git before any rule is compiled. It imports little, so that it can start first."""

from contextlib import suppress
from typing import NamedTuple

from vibelang.diagnostics import VibeError
from vibelang.repo.commits import commits_between
from vibelang.repo.git import Repository
from vibelang.repo.state import State, capture
from vibelang.rules.base import Base, find_base
from vibelang.rules.catalogue import likely_homes, since_added
from vibelang.rules.ci import ci_target
from vibelang.rules.trailers import named_slugs


class Survey(NamedTuple):
    state: State
    base: Base
    slugs: tuple[str, ...]
    """Those that the change's commits name."""


def survey(repo: Repository, ref: str | None, message: str, *, is_gate: bool) -> Survey:
    """`message` is that of a commit being written."""
    state = capture(repo)
    base = find_base(repo, state.head, ref, ci_target(repo) if ref is None else None)
    if not is_gate:
        return Survey(state, base, ())
    messages = [commit.message for commit in reversed(commits_between(repo, base.start, state.head))]
    slugs = tuple(named_slugs("\n".join([*messages, message])))
    # These answers are remembered. If one turns out to be needed, its error will come again.
    with suppress(VibeError):
        for path in list(likely_homes(repo, base.target, slugs))[: len(slugs)] if slugs else ():
            since_added(repo, base.target, path)
    return Survey(state, base, slugs)
