"""Whether a pass still stands."""

from collections.abc import Sequence

from vibelang.repo.git import Repository
from vibelang.repo.state import State, capture, trios_at
from vibelang.store.ledger import Ledger, Round
from vibelang.store.snapshot import find_snapshot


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


def present_state(repo: Repository, ledger: Ledger, run: str = "") -> State:
    """While an agent's edit of an ignore file is uncommitted, or its run goes on, what was ignored stays so."""
    last = next(reversed(ledger.here()), None)
    if last is None or last.taken_back_by:
        return capture(repo)
    files = last.ended.files if last.ended else None
    is_open = files is None or (
        not (last.ended and last.ended.is_committed) and any(p.endswith(".gitignore") for p in files)
    )
    start = find_snapshot(repo, last.started.start) if is_open or last.started.run == run else None
    return capture(repo, State(start.state.head, ignored=start.state.ignored) if start else None)
