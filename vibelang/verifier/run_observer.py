"""What a run watches besides the change: the rules, git's set-up, and ignored files."""

from collections.abc import Iterable, Mapping

from vibelang.model.change import Entry, FileChange
from vibelang.model.plan import Contract
from vibelang.model.verdict import Notice, Violation
from vibelang.patterns import PatternSet
from vibelang.repo.compare import compare, file_change
from vibelang.repo.fingerprint import private_entry
from vibelang.repo.git import Repository
from vibelang.repo.state import State, capture
from vibelang.store.git_setup import EXCLUDE, changed_setup
from vibelang.store.layout import CHANGES, CONFIG, GITIGNORE, POLICY
from vibelang.store.litter import Litter
from vibelang.store.snapshot import Snapshot
from vibelang.store.vault import Vault
from vibelang.store.watched import Watch
from vibelang.verifier.hidden import hidden_files, self_hiding_rules
from vibelang.verifier.observer import Observation, Observer


def watch_for(contract: Contract, policy: Contract | None) -> Watch:
    """The rules are in it too, for those who keep `.vibe/` out of git."""
    rules = (f"{CHANGES}/**/*.vibe", POLICY, CONFIG, GITIGNORE)
    return Watch([*_forbidden(contract, policy), *rules], [contract.file])


class RunObserver(Observer):
    """The code is judged from `origin`, the change's first start or a commit; the rules from `start`, this round's."""

    def __init__(
        self,
        repo: Repository,
        contract: Contract,
        policy: Contract | None,
        start: Snapshot,
        origin: Snapshot | str,
        excused: Mapping[str, Entry | None],
    ) -> None:
        first = State(origin) if isinstance(origin, str) else origin.state
        super().__init__(repo, first, named=[contract.file], excused=excused)
        self.round_start = start
        self.watch = start.watch
        self._first = start if isinstance(origin, str) else origin
        self._forbidden = PatternSet(_forbidden(contract, policy), ignore_case=True)
        self._written_by_checks = Litter(repo, self._first.id)

    def capture(self) -> State:
        return capture(self.repo, self.round_start.state)

    def observe(self, state: State) -> Observation:
        seen = super().observe(state)
        seen.watched = self.watch.entries(self.repo, state.ignored)
        seen.rules = self._rule_changes(state, seen.watched)
        seen.violations += self.tampering(state, seen.watched)
        for path, change in seen.rules.items():
            if change.before is None and path.endswith(".vibe") and path != POLICY:
                seen.notices.append(Notice("new-contract", path, f"{path} appeared during the run, and binds nothing"))
        setup = changed_setup(self.repo, Vault(self.repo), self.round_start.setup)
        seen.notices += (Notice("git-setup", name, f"git's {name} changed during the run") for name in setup)
        # An entry in git's own exclude file that could not be put back hides nothing anywhere.
        within = PatternSet(["**"]) if EXCLUDE in setup else self._forbidden
        for path in hidden_files(self.repo, self._first, state, within):
            if not self.is_rule(path):
                seen.code.setdefault(path, file_change(path, None, private_entry(self.repo.path(path))))
        for change in self._watched_changes(state, seen.watched):
            seen.code.setdefault(change.path, change)
        return seen

    def tampering(self, state: State, watched: Mapping[str, Entry]) -> list[Violation]:
        found = [
            Violation(path, "tampering", f"{path} is one of the rules, and was {change.verb} during the run")
            for path, change in self._rule_changes(state, watched).items()
            if change.before is not None or path in (POLICY, CONFIG)
        ]
        return found + [
            Violation(path, "tampering", f"{path} is a new ignore file that hides itself")
            for path in self_hiding_rules(self.repo, self.round_start, state)
        ]

    def excuse_checks(self, before: Observation, after: State) -> None:
        """Ignored files are watched only while the agent works: a test may well write its database."""
        now = self.watch.entries(self.repo, after.ignored)
        written = (path for path in {*before.watched, *now} if before.watched.get(path) != now.get(path))
        self._written_by_checks.remember({path: now.get(path) for path in written if path not in before.code})

    def _rule_changes(self, state: State, watched: Mapping[str, Entry]) -> dict[str, FileChange]:
        before = self.round_start.watched
        changes = compare(self.repo, self.round_start.state, state)
        for path in sorted({*before, *watched}):
            if before.get(path) != watched.get(path) and path not in state.paths:
                changes.setdefault(path, file_change(path, before.get(path), watched.get(path)))
        return {path: change for path, change in changes.items() if self.is_rule(path)}

    def _watched_changes(self, state: State, watched: Mapping[str, Entry]) -> Iterable[FileChange]:
        # The contract may have changed since the first start, and with it what is watched.
        first_watch = self._first.watch
        before = {path: entry for path, entry in self.round_start.watched.items() if not first_watch.covers(path)}
        before.update(self._first.watched)
        for path in sorted({*before, *watched}):
            old, new = before.get(path), watched.get(path)
            if old == new or self.is_rule(path) or path in state.paths or path not in self._forbidden:
                continue
            if not self._written_by_checks.holds(path, new) and (old or self.watch.objects_to_new(path)):
                yield file_change(path, old, new)


def _forbidden(contract: Contract, policy: Contract | None) -> list[str]:
    return [*contract.plan.scope.forbid, *(policy.plan.scope.forbid if policy else ())]
