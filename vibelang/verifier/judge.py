"""One verdict: scope and constraints, the acceptance items, then scope and constraints again."""

from collections.abc import Iterable

from vibelang.model.verdict import ConstraintResult, ContractRef, Notice, Outcome, Verdict, Violation
from vibelang.process.background import Background
from vibelang.repo.state import tree_of
from vibelang.verifier.acceptance.schedule import Acceptance, Schedule
from vibelang.verifier.case import Case
from vibelang.verifier.constraints import Findings, examine
from vibelang.verifier.leavings import remember_litter
from vibelang.verifier.observer import Observation
from vibelang.verifier.scope import ScopeJudge


def judge(case: Case, first: Observation) -> tuple[Verdict, Observation]:
    """The verdict, and the repository as the checks left it."""
    hearing = _Hearing(case, first)
    return hearing.verdict(), hearing.seen


def contract_refs(case: Case) -> tuple[ContractRef, ...]:
    return tuple(ContractRef(c.slug, c.digest, c.plan.title, c.file) for c in case.rules.contracts)


class _Hearing:
    def __init__(self, case: Case, first: Observation) -> None:
        self._case = case
        self.seen = first
        self._scope = ScopeJudge(case.rules)
        self._changed: set[str] = set()
        self._violations = list(case.rules.violations)
        self._notices = list(case.rules.notices)
        self._findings: list[Findings] = []

    def verdict(self) -> Verdict:
        case, first = self._case, self.seen
        writing = Background(lambda: first.tree or tree_of(case.repo, first.judged))
        self._hold(first)
        tree = writing.result()  # before any item, which could prune the objects that it is made of
        try:
            acceptance = Schedule(case, first, lambda: tree, self._look_again, self._redact).run()
        except KeyboardInterrupt:
            remember_litter(case, self.seen, case.observer.capture())  # or the next verdict would blame it on the agent
            raise
        last = self.seen.judged
        unchanged = (last.head, last.paths) == (first.judged.head, first.judged.paths)
        return self._conclude(acceptance, tree if unchanged else tree_of(case.repo, last))

    def _hold(self, seen: Observation, earlier: Observation | None = None) -> None:
        case = self._case
        self._violations += seen.violations
        self._notices += seen.notices
        if (not seen.code or seen.is_idle) and any(not each.plan.wants_a_reply for each in case.rules.contracts):
            cause = "a check took the whole change back" if earlier and earlier.code else "nothing changed"
            self._violations.append(Violation(None, "no-change", f"{cause}, so the contract is not met"))
        if case.rulebook and seen.code:
            self._violations += case.rulebook.tampering(seen.rules)
        if earlier and seen.code == earlier.code and seen.state.head == earlier.state.head:
            return
        self._changed.update(seen.code)
        found = self._scope.violations(seen.code.values())
        self._violations += map(_by_a_check, found) if earlier else found
        self._findings.append(findings := examine(case, seen, self._scope))
        self._violations += findings.violations
        self._notices += findings.notices

    def _look_again(self) -> bool:
        """After checks have run the agent's code. Returns whether all is still in order."""
        case, before = self._case, self.seen
        after = case.observer.capture()
        litter, forbidden = remember_litter(case, before, after)
        self._violations += map(_by_a_check, forbidden)
        self._notices += (Notice("litter", path, f"a check left {path}; git does not ignore it") for path in litter)
        if case.observer.layer == "work":
            self.seen = case.observer.observe(after)
            self._hold(self.seen, before)
        return all(found.reason in case.options.waive for found in self._violations)

    def _redact(self, text: str) -> str:
        for findings in self._findings:
            text = findings.redact(text)
        return text

    def _conclude(self, acceptance: Acceptance, tree: str) -> Verdict:
        case, options = self._case, self._case.options
        found = _distinct(self._violations)
        violations = tuple(each for each in found if each.reason not in options.waive)
        waived = (_waived(each, options.waived_by) for each in found if each.reason in options.waive)
        notices = tuple(dict.fromkeys((*self._notices, *acceptance.notices, *waived)))
        prose = (
            t for c in case.rules.binding for t, form in zip(c.plan.constraints, c.checked, strict=True) if not form
        )
        manual = tuple(dict.fromkeys((*acceptance.manual, *prose)))
        waiting = list(acceptance.waiting)
        if options.strict and manual:
            waiting.append("Do the checks that are left to a person (--strict).")
        if kinds := sorted({each.kind for each in notices if options.strict or each.kind in options.strict_on}):
            waiting.append(f"Look at the notices: {', '.join(kinds)} (--strict{'' if options.strict else '-on'}).")
        failed = violations or any(check.status == "failed" for check in acceptance.checks)
        outcome: Outcome = "failed" if failed else "needs-person" if waiting else "passed"
        broken = {each.rule for each in found if each.reason == "constraint"}
        return Verdict(
            passed=outcome == "passed",
            changed_files=tuple(sorted(self._changed)),
            violations=violations,
            commands=tuple(acceptance.commands),
            manual_checks=manual,
            outcome=outcome,
            base=case.base,
            tree=tree,
            contracts=contract_refs(case),
            checks=tuple(acceptance.checks),
            notices=notices,
            base_reason=case.base_reason,
            constraints=tuple(
                ConstraintResult(text, rule not in broken, rule)
                for c in case.rules.binding
                for text, form, rule in zip(c.plan.constraints, c.checked, c.citations.constraints, strict=True)
                if form
            ),
            partial="--scope-only" if options.scope_only else "--only" if options.only else None,
            waiting=() if failed else tuple(waiting),
        )


def _by_a_check(found: Violation) -> Violation:
    return Violation(found.file, found.reason, f"{found.message}, by a check", found.pattern, found.line, found.rule)


def _waived(found: Violation, who: str) -> Notice:
    return Notice("waived", found.file, f"{found.message}: {found.reason} is waived by {who}", found.line)


def _distinct(violations: Iterable[Violation]) -> list[Violation]:
    """Both looks may find one fault. A file can break a constraint in several ways, but the scope only once."""
    first: dict[object, Violation] = {}
    for found in violations:
        first.setdefault(found if found.reason == "constraint" or not found.file else (found.file, found.reason), found)
    return list(first.values())
