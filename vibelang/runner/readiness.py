"""Whether the working tree is fit for a run to start in."""

from collections.abc import Collection, Iterable, Sequence

from vibelang.diagnostics import VibeError, counted
from vibelang.model.plan import Contract
from vibelang.repo.compare import compare
from vibelang.repo.git import Repository
from vibelang.repo.refs import open_operation
from vibelang.repo.state import State, trios_at
from vibelang.store.ledger import Ledger, Round
from vibelang.store.litter import Litter
from vibelang.store.snapshot import load_snapshot


def refuse_open_operation(repo: Repository) -> None:
    if operation := open_operation(repo):
        raise VibeError(f"a {operation} is in progress", f"Finish it, or end it with `git {operation} --abort`.")


def refuse_unfinished_work(repo: Repository, ledger: Ledger, state: State, contract: Contract) -> None:
    """A fresh start would count a failed run's work as the user's own, and never judge it."""
    last = standing_round(ledger, contract.slug)
    if last is None or last.passed:
        return
    origin = load_snapshot(repo, last.started.origin).state if last.started.origin else State(last.started.base)
    suspects = set(uncommitted(repo, ledger, state, [contract.file]))
    if last.ended and last.ended.files is not None:
        suspects &= last.ended.files.keys()
    elif state.head != (last.ended.head if last.ended else load_snapshot(repo, last.started.start).state.head):
        return
    if suspects and (held := sorted(suspects & compare(repo, origin, state).keys())):
        hint = "Go on from it with `vibe run --continue`, or take it back with `vibe undo`."
        raise VibeError(f"the files hold the work of a run that did not pass: {_some(held)}", hint)


def refuse_dirty_tree(repo: Repository, ledger: Ledger, state: State, contracts: Sequence[Contract]) -> None:
    if dirty := uncommitted(repo, ledger, state, {contract.file for contract in contracts}):
        hint = "Commit or stash it, or use `--allow-dirty`: it is then part of the start, and is kept."
        raise VibeError(f"the working tree has uncommitted work: {_some(dirty)}", hint)


def uncommitted(repo: Repository, ledger: Ledger, state: State, vibefiles: Collection[str]) -> list[str]:
    """The user's own uncommitted work: not litter, rules, or files as a change that passed left them."""
    paths = [path for path in state.paths if not path.startswith(".vibe/") and path not in vibefiles]
    if not paths:
        return []
    litter, left = Litter(repo).within(state), ledger.left_by_passes()
    return [
        path for path in paths if path not in litter and not (path in left and left[path] == state.paths[path].work)
    ]


def standing_round(ledger: Ledger, slug: str) -> Round | None:
    """The change's last round whose work has not been taken back."""
    for each in reversed(ledger.rounds_of(slug)):
        never_began = each.ended is not None and each.ended.outcome == "error" and each.ended.files == {}
        if not each.taken_back and not never_began:
            return each
    return None


def passed_round(ledger: Ledger, contract: Contract) -> Round | None:
    last = standing_round(ledger, contract.slug)
    return last if last and last.passed and last.started.plan == contract.digest else None


def is_intact(repo: Repository, ledger: Ledger, state: State, passed: Round) -> bool:
    """Whether its files are as it, or a later change that passed, left them."""
    left = ledger.left_by_passes()
    files = passed.ended.files or {} if passed.ended else {}
    return all(trio.work == left[path] for path, trio in trios_at(repo, state, files).items())


def _some(paths: Iterable[str]) -> str:
    first, *others = paths
    return f"{first} and {counted(len(others), 'other file')}" if others else first
