"""The failures in the ledger and in the results of evaluations, grouped by what went wrong."""

import time
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from vibelang.evals.records import Opened, Trial
from vibelang.evals.results import read_lines
from vibelang.model.verdict import Failure
from vibelang.store.ledger import Ledger

_PATH_REASONS = ("forbidden", "out-of-scope")
_EXAMPLES = 5


class Group(Struct):
    kind: str
    """`path`, `tampering`, `constraint` or `check`."""
    subject: str
    times: int = 0
    """Runs and trials. The attempts of one are no independent evidence."""
    was_forbidden: bool = False
    changes: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return f"{self.kind} {self.subject}"


class Evidence:
    def __init__(self) -> None:
        self.groups: dict[tuple[str, str], Group] = {}
        self.seen = 0
        self.needed: set[str] = set()
        """The paths that passing work has changed."""
        self.held_idle: set[str] = set()
        """The checks that pass until an agent breaks them."""

    def add_ledger(self, ledger: Ledger) -> None:
        for each in ledger.rounds.values():
            self.seen += bool(each.attempts)
            self.needed.update(each.ended.files or () if each.passed and each.ended else ())
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.started.time))
            failures = (failure for attempt in each.attempts for failure in attempt.failures)
            self._add(each.started.slug, f"run of {when}", failures)

    def add_results(self, path: str) -> None:
        for _, line in read_lines(path):
            if isinstance(line, Opened):
                self.held_idle.update(text for case in line.cases if not case.landed for text in case.held_idle)
            elif isinstance(line, Trial):
                self.seen += 1
                for turn in line.turns:
                    self.needed.update(turn.verdict.changed_files if turn.verdict.passed else ())
                    failures = (failure for attempt in turn.attempts for failure in attempt)
                    self._add(turn.slug, f"trial {line.number} of {line.arm}", failures)

    def _add(self, slug: str, where: str, failures: Iterable[Failure]) -> None:
        met: set[str] = set()
        for failure in dict.fromkeys(failures):
            kind = "path" if failure.reason in _PATH_REASONS else failure.reason
            if not failure.subject or kind not in ("path", "tampering", "constraint", "check"):
                continue
            group = self.groups.setdefault((kind, failure.subject), Group(kind, failure.subject))
            group.was_forbidden |= failure.reason == "forbidden"
            group.files.update(filter(None, [failure.file]))
            if group.key not in met:
                met.add(group.key)
                group.times += 1
                group.changes[slug] += 1
                group.examples = [*group.examples, f"{slug}, {where}"][-_EXAMPLES:]
