"""A verdict, or the lack of one, in the format named."""

from vibelang.diagnostics import VibeError
from vibelang.model.verdict import NoVerdict, Verdict
from vibelang.report.errors import render_error
from vibelang.report.findings import findings_of
from vibelang.report.github import render_github
from vibelang.report.json_report import render_json
from vibelang.report.markdown import render_markdown
from vibelang.report.palette import Palette
from vibelang.report.text import render_text


def render_verdict(answer: Verdict | VibeError, root: str, form: str, paint: Palette, limit: int) -> str:
    if form == "sarif":
        from vibelang.report.sarif import render_sarif

        return render_sarif(answer)
    if form == "junit":
        from vibelang.report.junit import render_junit

        return render_junit(answer, root)
    if form == "markdown":
        return render_markdown(answer, limit)
    if form == "github":
        return render_github(findings_of(answer))
    if isinstance(answer, VibeError):
        return (
            render_json(NoVerdict(False, "error", str(answer)))
            if form == "json"
            else f"{render_error(answer, paint)}\n"
        )
    return render_json(answer) if form == "json" else render_text(answer, paint)
