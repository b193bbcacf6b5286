"""Whether a pass still stands."""

from collections.abc import Sequence

from vibelang.repo.git import Repository
from vibelang.repo.state import State, trios_at
from vibelang.store.ledger import Ledger, Round


def edited_since(repo: Repository, ledger: Ledger, state: State, passed: Sequence[Round]) -> dict[str, str]:
    """By slug, a file that is no longer as that round, or a later change that passed, left it."""
    files = {each.started.slug: each.ended.files or {} for each in passed if each.ended}
    if not files:
        return {}
    left = ledger.left_by_passes()
    now = trios_at(repo, state, {path for paths in files.values() for path in paths})
    return {slug: path for slug, paths in files.items() for path in paths if now[path].work != left[path]}


def awaits_commit(passed: Round, state: State) -> bool:
    ended = passed.ended
    return ended is not None and not ended.is_committed and any(path in state.paths for path in ended.files or ())
