"""An evaluation, or the lack of one, in the format named."""

from collections.abc import Iterable

from vibelang.diagnostics import VibeError
from vibelang.evals.figures import Summary
from vibelang.evals.reports.text import render_summary
from vibelang.evals.tally import Tally
from vibelang.report.formats import render_verdict
from vibelang.report.json_report import render_json
from vibelang.report.palette import Palette


def render_evaluation(tally: Tally, summary: Summary, form: str, paint: Palette, limit: int) -> str | Iterable[str]:
    if form == "html":
        from vibelang.evals.reports.page import render_page

        return render_page(tally, summary)
    if form == "junit":
        from vibelang.evals.reports.junit import render_junit

        return render_junit(summary)
    return render_json(summary) if form == "json" else render_summary(summary, paint)


def render_failure(error: VibeError, form: str, paint: Palette, limit: int) -> str:
    if form == "html":
        from vibelang.evals.reports.page import render_error_page

        return render_error_page(error)
    return render_verdict(error, ".", form, paint, limit)
