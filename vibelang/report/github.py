"""Annotations, as workflow commands of GitHub Actions."""

from collections.abc import Iterable, Iterator

from vibelang.report.escape import plain, plain_lines
from vibelang.report.findings import Finding, cited

# GitHub shows no more of one level for a step.
_SHOWN = 10
_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render_github(findings: Iterable[Finding]) -> str:
    by_level: dict[str, list[Finding]] = {}
    for finding in findings:
        by_level.setdefault(finding.level, []).append(finding)
    return "".join(_command(finding) for group in by_level.values() for finding in _within_limit(group))


def _within_limit(group: list[Finding]) -> Iterator[Finding]:
    if len(group) <= _SHOWN:
        yield from group
        return
    # One of each kind comes first, so that many stray files do not hide a failed check.
    firsts = {finding.code: finding for finding in reversed(group)}
    yield from sorted(group, key=lambda finding: firsts[finding.code] is not finding)[: _SHOWN - 1]
    yield Finding(group[0].level, "more", f"{len(group) - _SHOWN + 1:,} more are left out. See the job's summary.")


def _command(finding: Finding) -> str:
    properties = {"file": finding.file, "line": finding.file and finding.line, "title": f"vibe: {finding.code}"}
    written = ",".join(f"{key}={plain(str(value)).translate(_PROPERTY)}" for key, value in properties.items() if value)
    text = f"{finding.text}\n{cited(finding.rule)}" if finding.rule else finding.text
    return f"::{finding.level} {written}::{plain_lines(text).translate(_MESSAGE)}\n"
