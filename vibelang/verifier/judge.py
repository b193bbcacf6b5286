"""One verdict: scope and constraints, the acceptance items, then scope and constraints again."""

from collections.abc import Iterable

from vibelang.model.change import FileChange
from vibelang.model.verdict import ConstraintResult, ContractRef, Notice, Outcome, Verdict, Violation
from vibelang.process.background import Background
from vibelang.repo.compare import compare
from vibelang.repo.state import State, tree_of
from vibelang.store.layout import is_output_path
from vibelang.verifier.acceptance.schedule import Acceptance, Schedule
from vibelang.verifier.case import Case
from vibelang.verifier.constraints import Findings, examine
from vibelang.verifier.observer import Observation
from vibelang.verifier.scope import ScopeJudge


def judge(case: Case, first: Observation) -> tuple[Verdict, Observation]:
    """The verdict, and the repository as the checks left it."""
    hearing = _Hearing(case, first)
    return hearing.verdict(), hearing.seen


def contract_refs(case: Case) -> tuple[ContractRef, ...]:
    return tuple(ContractRef(c.slug, c.digest, c.plan.title, c.file) for c in case.rules.contracts)


def new_files(case: Case, before: Observation, after: State) -> list[FileChange]:
    """The untracked files that checks made, or wrote again."""
    litter = case.observer.litter.within(before.state)
    return [
        change
        for path, change in compare(case.repo, before.state.without(litter), after).items()
        if change.before is None and path in after.paths and after.paths[path].is_untracked
        if after.paths[path] != before.state.paths.get(path)
        and not (case.observer.is_rule(path) or is_output_path(path))
    ]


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
        writing = Background(lambda: tree_of(case.repo, first.judged))
        if any(not each.plan.wants_a_reply for each in case.rules.contracts) and (not first.code or first.is_idle):
            self._violations.append(Violation(None, "no-change", "nothing changed, so the contract is not met"))
        self._hold(first)
        tree = writing.result()  # before any item, which could prune the objects that it is made of
        acceptance = Schedule(case, first, lambda: tree, self._look_again, self._redact).run()
        last = self.seen.judged
        unchanged = (last.head, last.paths) == (first.judged.head, first.judged.paths)
        return self._conclude(acceptance, tree if unchanged else tree_of(case.repo, last))

    def _hold(self, seen: Observation, earlier: Observation | None = None) -> None:
        case = self._case
        self._violations += seen.violations
        self._notices += seen.notices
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
        made = new_files(case, before, after)
        forbidden = [found for found in self._scope.violations(made) if found.reason == "forbidden"]
        self._violations += map(_by_a_check, forbidden)
        barred = {found.file for found in forbidden}
        litter = {change.path: change.after for change in made if change.path not in barred}
        case.observer.litter.remember(litter)
        self._notices += (Notice("litter", path, f"a check left {path}; git does not ignore it") for path in litter)
        case.observer.excuse_checks(before, after)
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
