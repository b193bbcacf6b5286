"""Opening a round: saving its start and its rules."""

from msgspec import Struct

from vibelang.model.config import Config
from vibelang.model.plan import Contract
from vibelang.model.progress import Progress
from vibelang.process.job import new_marker
from vibelang.process.signals import uninterrupted
from vibelang.repo.git import Repository
from vibelang.repo.state import State, capture
from vibelang.rules.base import find_base
from vibelang.runner.request import Request
from vibelang.store.layout import new_id
from vibelang.store.ledger import Ledger, Restored, Round, Started
from vibelang.store.round_files import RoundRules, save_rules
from vibelang.store.snapshot import load_snapshot, save_snapshot
from vibelang.verifier.run_observer import watch_for
from vibelang.verifier.saved_run import SavedRun


class Session(Struct, frozen=True):
    """One `vibe run` command, under the lock. Its rules were read once, from the working tree."""

    id: str
    repo: Repository
    ledger: Ledger
    request: Request
    policy: Contract | None
    config: Config
    progress: Progress


def open_round(session: Session, contract: Contract, state: State | None, *, resume: bool, manual: bool) -> SavedRun:
    """`state` is the repository now, if the caller has it."""
    repo, ledger = session.repo, session.ledger
    earlier = ledger.rounds_of(contract.slug)[-1:] if resume else []
    if earlier:  # what was ignored then stays so, even if the agent has deleted the rule
        state = capture(repo, load_snapshot(repo, earlier[0].started.start).state)
    state = state or capture(repo)
    start = save_snapshot(repo, state, watch_for(contract, session.policy))
    origin: str | None = start.id
    base, reason = state.head, "the start of the run"
    if earlier and _last_head(ledger, earlier[0]) in (None, state.head):
        origin, base, reason = earlier[0].started.origin, earlier[0].started.base, "the change's first start"
    elif resume:
        found = find_base(repo, state.head)
        origin, base, reason = None, found.start, found.reason
    rules = RoundRules(contract, session.policy, session.config, reason)
    started = Started(
        new_id(), session.id, contract.slug, contract.digest, start.id, origin, base, new_marker(), manual
    )
    with uninterrupted():
        save_rules(repo, started.round, rules)
        ledger.append(started)
    if start.not_copied:
        more = f" and {len(start.not_copied) - 5} more" if len(start.not_copied) > 5 else ""
        names = ", ".join(start.not_copied[:5]) + more
        session.progress.say(f"Past the 100 MB of private copies, a rollback could not restore: {names}")
    return SavedRun(repo, ledger, started, rules, start)


def _last_head(ledger: Ledger, last: Round) -> str | None:
    """Where vibe last saw HEAD in or after that round. None if the round never ended."""
    restored = [e.head for e in ledger.events if isinstance(e, Restored) and e.done and last.started.round in e.rounds]
    return restored[-1] if restored else last.ended.head if last.ended else None
