"""Running sums over a file of results, so that no trial has to stay in memory."""

from array import array
from collections import defaultdict
from typing import Self

from msgspec import Struct, field

from vibelang.diagnostics import VibeError
from vibelang.evals.records import AnyLine, Opened, Played, Setback, Trial
from vibelang.evals.results import read_lines

SCOPE_REASONS = ("forbidden", "out-of-scope", "tampering")


class Cell(Struct):
    """One case with one arm."""

    trials: int = 0
    passes: int = 0
    first_passes: int = 0
    strays: int = 0
    flaky_checks: int = 0
    outages: int = 0
    errors: int = 0
    seconds: float = 0
    tokens: int = 0
    with_tokens: int = 0
    cost: float = 0
    with_cost: int = 0
    done: int = 0
    """A bit for each trial's number."""
    offsets: "array[int]" = field(default_factory=lambda: array("Q"))
    """Where its trials and setbacks stand in the file."""

    def has(self, number: int) -> bool:
        return bool(self.done >> number & 1)

    def add(self, trial: Trial) -> None:
        self.done |= 1 << trial.number
        self.trials += 1
        self.passes += trial.passed
        self.first_passes += trial.passed_at_once
        self.strays += any(failure.reason in SCOPE_REASONS for failure in trial.failures)
        self.flaky_checks += any(notice.kind == "flaky" for turn in trial.turns for notice in turn.verdict.notices)
        self.seconds += trial.seconds
        self.tokens += trial.tokens or 0
        self.with_tokens += trial.tokens is not None
        self.cost += trial.cost or 0
        self.with_cost += trial.cost is not None


class Tally:
    def __init__(self, path: str, opened: Opened) -> None:
        self.path, self.opened = path, opened
        self.cells: dict[tuple[str, str], Cell] = defaultdict(Cell)
        """By case and arm."""
        self.spent = 0.0
        """Setbacks too."""

    @classmethod
    def read(cls, path: str) -> Self:
        lines = read_lines(path)
        opened = next(lines)[1]
        assert isinstance(opened, Opened)
        tally = cls(path, opened)
        for offset, line in lines:
            tally.add(offset, line)
        return tally

    def add(self, offset: int, line: AnyLine) -> None:
        if isinstance(line, Opened):
            if line.key != self.opened.key:
                hint = "Keep each in a file of its own; `vibe eval compare` takes several."
                raise VibeError(f"{self.path} holds more than one evaluation", hint)
            self.opened = line
        if not isinstance(line, Played):
            return
        cell = self.cells[line.case, line.arm]
        if isinstance(line, Setback):
            cell.errors += line.cause == "error"
            cell.outages += line.cause != "error"
        elif cell.has(line.number):
            return
        else:
            cell.add(line)
        cell.offsets.append(offset)
        self.spent += line.cost or 0

    @property
    def missing(self) -> int:
        """The trials that are wanted and have no verdict."""
        opened = self.opened
        wanted = (1 << opened.trials + 1) - 2
        return sum((wanted & ~self.cells[c.name, arm].done).bit_count() for c in opened.cases for arm in opened.arms)
