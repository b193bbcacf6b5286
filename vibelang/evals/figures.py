"""The figures of an evaluation, as `--json` prints them."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist, fmean
from typing import Literal

from msgspec import Struct

from vibelang.evals.records import CaseInfo
from vibelang.evals.tally import Cell, Tally
from vibelang.model.verdict import EXIT_STATUS, Outcome

_Z = NormalDist().inv_cdf(0.975)


class Figures(Struct, frozen=True, kw_only=True, rename="camel"):
    """A rate is null with no trial, or too few; a mean is null where the agent reports none."""

    arm: str
    trials: int
    passes: int
    pass_rate: float | None
    interval: tuple[float, float] | None
    first_attempt_passes: int
    pass_at_k: float | None
    pass_all_k: float | None
    scope_violations: int
    flakiness: float | None
    flaky_checks: int
    outages: int
    errors: int
    mean_seconds: float | None
    mean_tokens: float | None
    mean_cost: float | None


class CaseFigures(Struct, frozen=True):
    case: CaseInfo
    arms: tuple[Figures, ...]


class Stop(Struct, frozen=True):
    """Why trials were left out."""

    outcome: Literal["error", "needs-person"]
    message: str


class Summary(Struct, frozen=True, kw_only=True, rename="camel"):
    passed: bool
    outcome: Outcome
    error: str | None
    results: str
    k: int
    threshold: float | None
    below_threshold: tuple[str, ...]
    missing_trials: int
    spent: float
    cases: tuple[CaseFigures, ...]
    totals: tuple[Figures, ...]
    """For each arm, over the cases that can tell agents apart, or over all if none can."""

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.outcome]


def summarize(tally: Tally, k: int | None, threshold: float | None, stops: Sequence[Stop] = ()) -> Summary:
    opened, missing = tally.opened, tally.missing
    k = k or min(3, opened.trials)
    counted = [case for case in opened.cases if not case.passes_idle] or opened.cases
    totals = tuple(figures_of(arm, [tally.cells[case.name, arm] for case in counted], k) for arm in opened.arms)
    below = tuple(each.arm for each in totals if each.pass_rate is not None and each.pass_rate < (threshold or 0))
    outcome: Outcome = "failed" if below else "passed"
    error = None
    if missing:
        outcome = "needs-person" if stops and all(stop.outcome == "needs-person" for stop in stops) else "error"
        error = "\n".join(stop.message for stop in stops) or "the evaluation is not finished"
    return Summary(
        passed=outcome == "passed",
        outcome=outcome,
        error=error,
        results=tally.path,
        k=k,
        threshold=threshold,
        below_threshold=below,
        missing_trials=missing,
        spent=round(tally.spent, 6),
        cases=tuple(
            CaseFigures(case, tuple(figures_of(arm, [tally.cells[case.name, arm]], k) for arm in opened.arms))
            for case in opened.cases
        ),
        totals=totals,
    )


def figures_of(arm: str, cells: Sequence[Cell], k: int) -> Figures:
    """pass@k, pass^k and flakiness are about repeating one case, so of several they are the means."""
    trials, passes = sum(cell.trials for cell in cells), sum(cell.passes for cell in cells)
    none_pass = _all_of(k, [(cell.trials - cell.passes, cell.trials) for cell in cells])
    pairs = [cell.passes * (cell.trials - cell.passes) / comb(cell.trials, 2) for cell in cells if cell.trials > 1]
    return Figures(
        arm=arm,
        trials=trials,
        passes=passes,
        pass_rate=_ratio(passes, trials),
        interval=wilson(passes, trials) if trials else None,
        first_attempt_passes=sum(cell.first_passes for cell in cells),
        pass_at_k=None if none_pass is None else 1 - none_pass,
        pass_all_k=_all_of(k, [(cell.passes, cell.trials) for cell in cells]),
        scope_violations=sum(cell.strays for cell in cells),
        flakiness=fmean(pairs) if pairs else None,
        flaky_checks=sum(cell.flaky_checks for cell in cells),
        outages=sum(cell.outages for cell in cells),
        errors=sum(cell.errors for cell in cells),
        mean_seconds=_ratio(sum(cell.seconds for cell in cells), trials),
        mean_tokens=_ratio(sum(cell.tokens for cell in cells), sum(cell.with_tokens for cell in cells)),
        mean_cost=_ratio(sum(cell.cost for cell in cells), sum(cell.with_cost for cell in cells)),
    )


def wilson(passes: int, trials: int) -> tuple[float, float]:
    """At 95%. SciPy has it, but a table should need no extra."""
    centre = passes + _Z**2 / 2
    half = _Z * sqrt(passes * (trials - passes) / trials + _Z**2 / 4)
    low, high = ((centre + sign * half) / (trials + _Z**2) for sign in (-1, 1))
    return low if passes else 0.0, high if passes < trials else 1.0


def _all_of(k: int, counts: list[tuple[int, int]]) -> float | None:
    """The chance that k trials, drawn without replacement, are all among `some`."""
    if any(trials < k for _, trials in counts):
        return None
    return fmean(comb(some, k) / comb(trials, k) for some, trials in counts)


def _ratio(total: float, count: int) -> float | None:
    return total / count if count else None
