"""A verdict as a flat list of things at places, which is what SARIF and annotations want."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from vibelang.diagnostics import CompileError, Diagnostic, VibeError
from vibelang.model.plan import Citation
from vibelang.model.verdict import Check, Verdict
from vibelang.report.escape import output_lines
from vibelang.report.summary import last_line

Level = Literal["error", "warning", "notice"]


class Finding(NamedTuple):
    """The text is not escaped yet."""

    level: Level
    code: str
    text: str
    file: str | None = None
    line: int | None = None
    rule: Citation | None = None


def findings_of(answer: Verdict | VibeError) -> Iterator[Finding]:
    """The gravest come first."""
    if isinstance(answer, VibeError):
        yield Finding("error", "no-verdict", f"There is no verdict: {answer}")
        yield from map(finding_at, answer.diagnostics) if isinstance(answer, CompileError) else ()
        return
    for found in answer.violations:
        yield _placed(Finding("error", found.reason, found.message, found.file, found.line, found.rule))
    for check in answer.checks:
        if check.status == "failed":
            text = "\n".join([f"{check.name} failed", *check_details(check)])
            yield _placed(Finding("error", "failed-check", text, rule=check.rule))
    if answer.outcome == "needs-person":
        yield Finding("error", "needs-person", last_line(answer))
    if answer.partial:
        yield Finding("warning", "partial", f"{answer.partial} left acceptance items out, so this is no full verdict")
    for notice in answer.notices:
        text = "\n".join(filter(None, (notice.message, notice.command)))
        yield Finding("warning", notice.kind, text, notice.file, notice.line)
    for check in answer.checks:
        if check.status == "blocked":
            yield _placed(
                Finding("notice", "blocked-check", f"{check.name} did not run: {check.detail}", rule=check.rule)
            )
    yield from (Finding("notice", "manual-check", f"Left to a person: {text}") for text in answer.manual_checks)


def finding_at(found: Diagnostic) -> Finding:
    line, _ = found.source.position(found.span.start)
    return Finding(found.severity, found.code, f"{found.message}\n{found.hint}".rstrip(), found.source.name, line)


def check_details(check: Check, lines: int = 20) -> list[str]:
    """Why it has its status, the end of its output, and where to find more."""
    kept = [f"{name}: {path}" for name, path in (("screenshot", check.screenshot), ("all output", check.log)) if path]
    return [
        line[:400] for line in (*check.detail.splitlines()[: lines * 2], *output_lines(check.output)[-lines:], *kept)
    ]


def cited(rule: Citation) -> str:
    return f"{rule.place}  {' '.join(rule.text.split())[:400]}"


def _placed(finding: Finding) -> Finding:
    """Where no one file is at fault, it stands at its rule."""
    if finding.file or not finding.rule:
        return finding
    return finding._replace(file=finding.rule.file, line=finding.rule.line)
