"""Checked constraints, one module for each form."""

from typing import TYPE_CHECKING

from msgspec import Struct, field

from vibelang.diagnostics import VibeError
from vibelang.model.verdict import Notice, Violation

if TYPE_CHECKING:
    from vibelang.verifier.case import Case
    from vibelang.verifier.observer import Observation
    from vibelang.verifier.scope import ScopeJudge


class Findings(Struct):
    violations: list[Violation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def redact(self, text: str) -> str:
        """A check's output, fit for a report."""
        return text


def examine(case: "Case", seen: "Observation", scope: "ScopeJudge") -> Findings:
    if any(form for contract in case.rules.binding for form in contract.checked):
        raise VibeError("this version cannot enforce checked constraints", "Reword the constraint for a person.")
    return Findings()
