"""JUnit XML: a suite for each arm, and in it a test for each case."""

from collections.abc import Iterator

from junitparser import Error, Failure, Skipped, TestCase, TestSuite

from vibelang.evals.figures import Figures, Summary
from vibelang.evals.reports.columns import IDLE, columns, interval, percent, total_title
from vibelang.report.escape import plain
from vibelang.report.junit import junit_case, junit_document


def render_junit(summary: Summary) -> str:
    suites = []
    for number, total in enumerate(summary.totals):
        suites.append(suite := TestSuite(plain(f"vibe eval: {total.arm}")))
        suite.add_testcases(list(_tests(summary, number)))
    return junit_document(suites)


def _tests(summary: Summary, arm: int) -> Iterator[TestCase]:
    """A case fails below the threshold; with none, if any trial failed."""
    shown = columns(summary)

    def test(name: str, figures: Figures, *, is_idle: bool = False) -> TestCase:
        lines = [f"{column.title}: {column.text(figures)}" for column in shown]
        message = f"{figures.passes} of {figures.trials} passed: {percent(figures.pass_rate)} ({interval(figures)})"
        result: type[Failure | Error | Skipped] | None = None
        if figures.pass_rate is None:
            result, message = Error, "no trial has a verdict"
        elif is_idle:
            result, message = Skipped, f"{message}; {IDLE}"
        elif figures.pass_rate < (1 if summary.threshold is None else summary.threshold):
            result = Failure
        case = junit_case(f"eval.{figures.arm}", name, result, message, lines)
        case.time = round((figures.mean_seconds or 0) * figures.trials, 3)
        case.system_out = "\n".join(lines)
        return case

    yield from (test(each.case.name, each.arms[arm], is_idle=each.case.passes_idle) for each in summary.cases)
    total = summary.totals[arm]
    if summary.threshold is not None:
        yield test(f"{total_title(summary)}, against the threshold", total)
    if summary.error:
        yield junit_case(f"eval.{total.arm}", "the evaluation is finished", Error, summary.error)
