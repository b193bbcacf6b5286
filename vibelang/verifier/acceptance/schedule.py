"""Running the acceptance items of all contracts, and collecting their results."""

import time
from collections.abc import Callable
from importlib import import_module
from threading import Event

from msgspec import Struct, field, structs

from vibelang.compiler.needs import needs_of, servers_of
from vibelang.diagnostics import VibeError, listing
from vibelang.model.acceptance import Run, Test
from vibelang.model.verdict import Check, CommandResult, Notice
from vibelang.repo.state import tree_of
from vibelang.store.layout import new_log_folder
from vibelang.verifier.acceptance.context import Context, Result, Site, Task
from vibelang.verifier.acceptance.site import TrackedFiles, open_site
from vibelang.verifier.case import Case
from vibelang.verifier.observer import Observation

REPORTED_CHARACTERS = 8000


class Acceptance(Struct):
    checks: list[Check] = field(default_factory=list)
    commands: list[CommandResult] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    manual: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)


class Schedule:
    """`look_again` judges scope and constraints again, and tells whether they hold. Call it after the last item."""

    def __init__(
        self,
        case: Case,
        seen: Observation,
        tree: Callable[[], str],
        look_again: Callable[[], bool],
        redact: Callable[[str], str],
    ) -> None:
        self._case, self._seen, self._tree = case, seen, tree
        self._look_again, self._redact = look_again, redact
        self._found = Acceptance()
        self._stop = Event()
        self._ran: dict[object, tuple[int, Result]] = {}

    def run(self) -> Acceptance:
        case, every = self._case, self._tasks()
        self._found.manual += (task.item.value for task in every if task.item.is_prose)
        tasks = [task for task in every if not task.item.is_prose]
        if case.options.scope_only or not tasks:
            self._found.checks += (self._check(task, Result("skipped", "--scope-only")) for task in tasks)
            return self._found
        prefix = case.log_prefix or f"{new_log_folder(case.repo)}/"
        with open_site(case, self._seen, self._tree, prefix) as site:
            guard = None if case.observer.layer == "work" else TrackedFiles(site.repo)
            self._found.checks += (self._run_one(task, site, prefix, guard) for task in tasks)
        self._look_again()
        return self._found

    def _tasks(self) -> list[Task]:
        tasks: list[Task] = []
        for which, contract in enumerate(self._case.rules.binding):
            items = contract.plan.acceptance
            cited = zip(items, contract.citations.acceptance, strict=True)
            own = [Task(item, number, which, rule) for number, (item, rule) in enumerate(cited, len(tasks) + 1)]
            for task, needs, server in zip(own, needs_of(items), servers_of(items), strict=True):
                task.needs, task.server = [own[n] for n in needs], None if server is None else own[server]
                if task.item not in (Run(task.item.value), Test(task.item.value)):
                    raise VibeError(f"this version cannot check {task.rule.text}", "Use a plain `run` item.")
            tasks += own
        return tasks

    def _run_one(self, task: Task, site: Site, prefix: str, guard: TrackedFiles | None) -> Check:
        contract, shared = self._ran.get(task.item, (task.contract, None))
        if shared and contract != task.contract:
            return self._check(task, shared)
        context = Context(self._case, self._seen, self._tree, task, site, f"{prefix}check{task.number}", self._stop)
        began = time.monotonic()
        with self._case.progress.working(task.item.label):
            result: Result = import_module(f"{__package__}.{task.item.kind}").check(task.item, context)
        seconds = time.monotonic() - began
        if guard and (edited := guard.edited()) and result.status == "passed":
            detail = f"it edited {listing(edited[:5], 'and')}, so it passed on other code than was judged"
            result = structs.replace(result, status="failed", detail=detail)
        self._ran[task.item] = task.contract, result
        self._found.commands += filter(None, [result.command])
        self._found.notices += result.notices
        return self._check(task, result, round(seconds, 3))

    def _check(self, task: Task, result: Result, seconds: float | None = None) -> Check:
        output = self._redact(result.output)[-REPORTED_CHARACTERS:]
        return Check(
            *(task.item.kind, task.item.label, result.status, seconds, self._redact(result.detail), output),
            *(result.log, result.screenshot, task.rule),
        )


def run_preflight(case: Case, seen: Observation) -> list[str]:
    """A line for each item that a machine checks, run on the files as they are."""
    found = Schedule(case, seen, lambda: tree_of(case.repo, seen.judged), lambda: True, str).run()
    unable = {command.command for command in found.commands if command.exit_code in (126, 127)}
    words = {"passed": "already passes", "failed": "fails for now"}
    return [f"{'cannot run' if c.name in unable else words.get(c.status, c.status)}: {c.name}" for c in found.checks]
