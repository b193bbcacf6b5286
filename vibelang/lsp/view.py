"""All that an answer about one buffer may draw on, as it is at one moment."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from vibelang.compiler.lower import Declaration
from vibelang.lsp.buffer import Buffer
from vibelang.lsp.files import Question
from vibelang.lsp.project import Survey
from vibelang.patterns import PatternError, parse_pattern
from vibelang.store.layout import POLICY, is_contract_path
from vibelang.syntax.tree import Clause, Value


class View:
    def __init__(self, buffer: Buffer, survey: Survey | None, unsaved: Mapping[str, Buffer]) -> None:
        """`unsaved` holds the project's open buffers, which count in place of their files."""
        self.buffer = buffer
        self.is_surveyed = survey is not None
        self.files = survey.files if survey else None
        self.scripts = survey.scripts if survey else {}
        saved = survey.rules if survey else {}
        self._rules = {**saved, **unsaved}
        # While someone types in the policy, the saved one stands in.
        policies = (rules[POLICY].file for rules in (unsaved, saved) if POLICY in rules)
        self.policy = next((file.policy for file in policies if not file.errors), None)

    @cached_property
    def others(self) -> list[Buffer]:
        """The other files whose changes an `after` may name."""
        return [each for name, each in self._rules.items() if name != self.buffer.name and is_contract_path(name)]

    def patterns(self) -> Iterator[tuple[Value, Question]]:
        """Each sound pattern of the buffer, with what to ask the list of files about it."""
        forbidden = {declaration: self._forbidden(declaration) for declaration in self.buffer.file.declarations}
        for declaration, clause, part in self.buffer.parts():
            if isinstance(part, Value) and part.role == "pattern" and _is_sound(part.text):
                less = forbidden[declaration] if _grants(clause) else ()
                yield part, Question(part.text, clause.kind == "forbid", less)

    def _forbidden(self, declaration: Declaration) -> tuple[str, ...]:
        general = self.policy.plan.scope.forbid if self.policy and not declaration.is_policy else ()
        return tuple(filter(_is_sound, (*declaration.contract.plan.scope.forbid, *general)))


def _grants(clause: Clause) -> bool:
    return clause.kind in ("allow", "exempt")


def _is_sound(pattern: str) -> bool:
    try:
        return bool(parse_pattern(pattern))
    except PatternError:
        return False
