"""JUnit XML, for the test pages of CI services."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from vibelang.diagnostics import VibeError
from vibelang.model.verdict import Check, Verdict, Violation
from vibelang.report.escape import plain_lines
from vibelang.report.findings import check_details, cited
from vibelang.report.summary import headline, last_line

_NOT_IN_XML = str.maketrans({"\ufffe": "\\ufffe", "\uffff": "\\uffff"})


def render_junit(answer: Verdict | VibeError, root: str) -> str:
    suite = TestSuite("vibe")
    if isinstance(answer, VibeError):
        suite.add_testcase(
            junit_case("verdict", "verdict", Error, f"There is no verdict: {answer.message}", [answer.hint])
        )
    else:
        suite.add_property("outcome", answer.outcome)
        suite.add_property("base", _text(f"{answer.base} ({answer.base_reason})"))
        suite.add_testcases(list(_named_apart(_cases(answer, root))))
    return junit_document([suite])


def junit_document(suites: Iterable[TestSuite]) -> str:
    document: Any = JUnitXml()
    for suite in suites:
        document.add_testsuite(suite)
    document.update_statistics()
    body: bytes = document.tostring()
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body.decode().encode("ascii", "xmlcharrefreplace").decode()}\n'


def _cases(verdict: Verdict, root: str) -> Iterator[TestCase]:
    scope = _violated("scope", "scope", [found for found in verdict.violations if found.reason != "constraint"])
    scope.system_out = _text(f"{headline(verdict)}\n{last_line(verdict)}")
    yield scope
    broken = [found for found in verdict.violations if found.reason == "constraint"]
    for each in verdict.constraints:
        found = [violation for violation in broken if violation.rule == each.rule]
        yield _violated("constraint", each.text, found) if found or each.held else _waived(each.text)
    rules = {each.rule for each in verdict.constraints}
    if others := [violation for violation in broken if violation.rule not in rules]:
        yield _violated("constraint", "constraints", others)
    yield from (_check(check, root) for check in verdict.checks)
    yield from (junit_case("manual", text, Skipped, "left to a person, not verified") for text in verdict.manual_checks)
    for notice in verdict.notices:
        yield junit_case("notice", f"{notice.kind}: {notice.message}", Skipped, notice.message, [notice.command or ""])
    if verdict.partial:
        yield junit_case("verdict", "all acceptance items", Skipped, f"{verdict.partial} left some out")
    if verdict.outcome == "needs-person":
        yield junit_case("verdict", "a person has acted", Failure, last_line(verdict))


def _violated(group: str, name: str, violations: list[Violation]) -> TestCase:
    if not violations:
        return junit_case(group, name)
    lines = []
    for found in violations:
        place = f"{found.file}:{found.line}: " if found.file and found.line else ""
        lines += [f"{place}{found.message} [{found.reason}]", *([f"  {cited(found.rule)}"] if found.rule else [])]
    more = f", and {len(violations) - 1:,} more" if len(violations) > 1 else ""
    return junit_case(group, name, Failure, violations[0].message + more, lines)


def _waived(name: str) -> TestCase:
    return junit_case("constraint", name, Skipped, "broken, and waived")


def _check(check: Check, root: str) -> TestCase:
    result = {"passed": None, "failed": Failure}.get(check.status, Skipped)
    lines = [*([cited(check.rule)] if check.rule else []), *check_details(check, 200)]
    case = junit_case(
        check.kind, check.name, result, f"{check.status}: {check.detail.partition(chr(10))[0]}".rstrip(": "), lines
    )
    case.time = check.seconds or 0
    if check.screenshot:
        case.system_out = f"[[ATTACHMENT|{_text(os.path.relpath(os.path.join(root, check.screenshot), root))}]]"
    return case


def junit_case(
    group: str,
    name: str,
    result: type[Failure | Error | Skipped] | None = None,
    message: str = "",
    lines: Iterable[str] = (),
) -> TestCase:
    case = TestCase(_text(" ".join(name.split())), f"vibe.{group}", 0)
    if result:
        outcome = result(_text(message))
        outcome.text = _text("\n".join(lines)) or _text(message)
        case.result = [outcome]
    return case


def _named_apart(cases: Iterable[TestCase]) -> Iterator[TestCase]:
    """Of two cases with one name GitLab keeps the first, which could hide a failure."""
    seen: dict[tuple[str, str], int] = {}
    for case in cases:
        seen[key] = count = seen.get(key := (case.classname, case.name), 0) + 1
        if count > 1:
            case.name = f"{case.name} ({count})"
        yield case


def _text(text: str) -> str:
    return plain_lines(text).replace("[[ATTACHMENT|", "[[ATTACHMENT |").translate(_NOT_IN_XML)
