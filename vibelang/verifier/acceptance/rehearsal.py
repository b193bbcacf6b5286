"""The acceptance items on the files as they are, before the agent has changed any."""

from msgspec import structs

from vibelang.repo.objects import write_commit
from vibelang.repo.state import tree_of
from vibelang.verifier.acceptance.context import Result, Task
from vibelang.verifier.acceptance.schedule import Schedule
from vibelang.verifier.case import Case, Options
from vibelang.verifier.observer import Observation
from vibelang.verifier.workspace import workspace_for

_CANNOT_RUN = (126, 127)


def rehearse(case: Case, seen: Observation) -> list[str]:
    """A line for each item that a machine checks. With no change yet, `when` and the base's side do not apply."""
    case = structs.replace(case, options=Options(), is_gate=True, conversation=None)
    tree = tree_of(case.repo, seen.judged)
    schedule = Schedule(case, seen, lambda: tree, lambda: True, str)
    compared = {task for task in schedule.tasks if task.item.has_two_sides}
    if compared and case.rules.config.setup:  # one that fails is better found now than after the agent's work
        commit = write_commit(case.repo, tree, seen.state.head)
        with workspace_for(case, commit) as workspace:
            workspace.prepare(commit)
    for task in schedule.tasks:
        task.item = structs.replace(task.item.one_sided(), when=())
    schedule.run()
    tasks = [task for task in schedule.tasks if not task.item.is_prose]
    return [_line(task, schedule.results.get(task), task in compared) for task in tasks]


def _line(task: Task, result: Result | None, is_compared: bool) -> str:
    name = " ".join(task.item.label.split())
    if result is None or result.status == "skipped":
        return f"not tried: {name} ({'it is irreversible' if task.item.is_irreversible else 'it needs the agent'})"
    why = result.detail.partition("\n")[0]
    if result.exit_code in _CANNOT_RUN:
        return f"cannot run: {name} ({(result.output.strip().splitlines() or [why])[-1][-200:]})"
    if result.status == "passed" and is_compared:
        why = ", ".join(filter(None, [why, "not yet compared with a base"]))
    word = {"passed": "already passes", "failed": "fails for now", "blocked": "not tried"}[result.status]
    return f"{word}: {name} ({why})" if why else f"{word}: {name}"
