"""SARIF 2.1.0, for code scanning."""

import os
from urllib.parse import quote

from vibelang._version import __version__
from vibelang.diagnostics import VibeError
from vibelang.model.verdict import EXIT_STATUS, Verdict
from vibelang.report.escape import plain_lines
from vibelang.report.findings import Finding, cited, findings_of
from vibelang.report.json_report import render_json
from vibelang.store.layout import POLICY

# GitHub shows no more results than this, and refuses a file with five times as many.
_SHOWN = 5000
_LEVELS = {"error": "error", "warning": "warning", "notice": "note"}
_MEANINGS = {
    "forbidden": "A forbidden file changed",
    "out-of-scope": "A file outside the contract's scope changed",
    "constraint": "A constraint is broken",
    "tampering": "The rules changed together with code",
    "no-contract": "No contract covers this change",
    "no-change": "Nothing changed",
    "failed-check": "An acceptance item failed",
    "blocked-check": "An acceptance item could not run",
    "manual-check": "A check is left to a person",
    "needs-person": "A person must act",
    "partial": "Acceptance items were left out",
    "no-verdict": "There is no verdict",
}


def render_sarif(answer: Verdict | VibeError) -> str:
    findings = list(findings_of(answer))
    if len(findings) > _SHOWN:
        findings[_SHOWN - 1 :] = [Finding("warning", "more", f"{len(findings) - _SHOWN + 1:,} more are left out")]
    outcome = answer.outcome if isinstance(answer, Verdict) else "error"
    # Code scanning drops a result that has no location.
    home = answer.contracts[0].file if isinstance(answer, Verdict) and answer.contracts else POLICY
    rules = [
        {"id": code, "shortDescription": {"text": _MEANINGS.get(code, code.replace("-", " ").capitalize())}}
        for code in dict.fromkeys(finding.code for finding in findings)
    ]
    run = {
        "tool": {"driver": {"name": "vibe", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": outcome != "error", "exitCode": EXIT_STATUS[outcome]}],
        "results": [_result(finding, home) for finding in findings],
        "properties": {"outcome": outcome}
        | ({"base": answer.base, "baseReason": answer.base_reason} if isinstance(answer, Verdict) else {}),
    }
    return render_json({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _result(finding: Finding, home: str) -> dict[str, object]:
    result: dict[str, object] = {
        "ruleId": finding.code,
        "level": _LEVELS[finding.level],
        "message": _message(finding.text),
        "locations": [_location(finding.file or home, finding.line if finding.file else None)],
    }
    if rule := finding.rule:
        result["relatedLocations"] = [{"id": 1, **_location(rule.file, rule.line), "message": _message(cited(rule))}]
    return result


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, `[words](target)` is a link."""
    return {"text": plain_lines(text).replace("](", "] (")}


def _location(path: str, line: int | None) -> dict[str, object]:
    uri = quote(os.fsencode(path))
    artifact = {"uri": f"file://{uri}"} if os.path.isabs(path) else {"uri": uri, "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line or 1}}}
