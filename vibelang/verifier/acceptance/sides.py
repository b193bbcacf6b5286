"""Running an item without the change and with it, in one fresh workspace."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec import structs

from vibelang.diagnostics import listing
from vibelang.patterns import PatternSet
from vibelang.repo.objects import write_commit, write_tree
from vibelang.repo.worktree import empty_out
from vibelang.verifier.acceptance.context import Context, Result, Site
from vibelang.verifier.acceptance.site import TrackedFiles
from vibelang.verifier.acceptance.tasks import perform, with_needs
from vibelang.verifier.scope import ScopeJudge
from vibelang.verifier.workspace import SetupError, Workspace, workspace_for

_WITHOUT = "without the change"
_WITH = "with the change, in a fresh workspace"


class _Unprepared(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


def on_both_sides(
    context: Context,
    measure: Callable[[Context], Result],
    compare: Callable[[Result, Result], Result],
    taken: Sequence[str] = (),
) -> Result:
    """`compare` gets the base's result and the change's, if that passed. The base gets the files that match `taken`."""
    case, kept = context.case, PatternSet(taken)
    changed = write_commit(case.repo, context.tree(), context.seen.state.head)
    # Undoing the change, unlike checking out the base commit, keeps uncommitted work that was there before it.
    undone = {path: change.before for path, change in context.seen.code.items() if path not in kept}
    unchanged = write_commit(case.repo, write_tree(case.repo, changed, undone), case.base)
    with workspace_for(case, unchanged) as workspace:
        try:
            base = _side(context, workspace, unchanged, measure, is_base=True)
            empty_out(workspace.repo)
            change = _side(context, workspace, changed, measure, is_base=False)
        except _Unprepared as unprepared:
            return unprepared.result
    return compare(base, change) if change.status == "passed" else _told(change, _WITH)


def _side(
    context: Context, workspace: Workspace, commit: str, measure: Callable[[Context], Result], *, is_base: bool
) -> Result:
    logs = f"{context.log_prefix}-{'base' if is_base else 'change'}"
    try:
        workspace.prepare(commit, f"{logs}-setup.log", context.stop)
    except SetupError as error:
        if is_base:
            raise  # no work of the agent's can mend it
        raise _Unprepared(Result("failed", error.message, log=f"{logs}-setup.log")) from None
    tracked = None if is_base else TrackedFiles(workspace.repo)
    with ExitStack() as resources:
        site = Site(workspace.repo, {**context.site.env, **workspace.env}, resources)
        for need in with_needs(context.task.needs):
            if need.item.needs_conversation:
                continue
            task = structs.replace(need, item=need.item.one_sided())
            result = perform(structs.replace(context, task=task, site=site, log_prefix=f"{logs}-need{need.number}"))
            if result.status != "passed":
                cause = f"it needs `{need.item.label}`, which fails {_WITHOUT if is_base else _WITH}"
                raise _Unprepared(structs.replace(_told(result, cause), command=None))
        result = measure(structs.replace(context, site=site, log_prefix=logs))
    if tracked and result.status == "passed" and (edited := _barred_edits(context, tracked)):
        return structs.replace(result, status="failed", detail=f"it edited {listing(edited[:5], 'and')}, and may not")
    return result


def _barred_edits(context: Context, tracked: TrackedFiles) -> list[str]:
    """What would have failed the verdict in the checkout must not go unseen here."""
    if context.case.observer.layer != "work":
        return tracked.edited()
    return [found.file for found in ScopeJudge(context.case.rules).violations(tracked.changes()) if found.file]


def _told(result: Result, where: str) -> Result:
    return structs.replace(result, detail=f"{where}: {result.detail}")
