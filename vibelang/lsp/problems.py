"""The errors and warnings of `vibe check`, and their quick fixes."""

from collections.abc import Sequence

from lsprotocol import types
from msgspec.structs import replace

from vibelang.compiler.slug import slug_of
from vibelang.compiler.vibefile import Vibefile, all_errors
from vibelang.diagnostics import Diagnostic, Source, Span
from vibelang.lsp.buffer import Buffer, difference
from vibelang.lsp.view import View
from vibelang.report.escape import plain
from vibelang.review.warnings import warnings_for
from vibelang.store.layout import is_contract_path

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def errors_of(view: View) -> list[Diagnostic]:
    file = view.buffer.file
    by_slug = {change.slug: other.file for other in view.others for change in other.file.changes}
    related = _related(file, by_slug) if is_contract_path(view.buffer.name) else []
    elsewhere = by_slug.keys if view.is_surveyed else None
    # A cycle is reported in the first of its files, and a shared slug in the last. Each file of them should show it.
    orders = [[file, *related], [*related, file]] if related else [[file]]
    found = (error for files in orders for error in all_errors(files, elsewhere) if error.source is view.buffer.source)
    return list({(error.span, error.message): error for error in found}.values())


def warnings_of(view: View) -> list[Diagnostic]:
    return warnings_for(view.buffer.file, view.files.with_ignored if view.files else None, view.policy)


def carried_over(warnings: Sequence[Diagnostic], source: Source) -> list[Diagnostic]:
    """The warnings of an earlier version that an edit did not touch, so that they do not blink while it is judged."""
    if not warnings:
        return []
    edited, text = difference(warnings[0].source.text, source.text)
    shift = len(text) - (edited.end - edited.start)
    before = [(warning, 0) for warning in warnings if warning.span.end <= edited.start]
    after = [(warning, shift) for warning in warnings if warning.span.start >= edited.end]
    return [replace(w, source=source, span=Span(w.span.start + by, w.span.end + by)) for w, by in before + after]


def lsp_diagnostic(buffer: Buffer, found: Diagnostic) -> types.Diagnostic:
    return types.Diagnostic(
        buffer.range(found.span),
        f"{plain(found.message)}\n{plain(found.hint)}".rstrip(),
        _SEVERITIES[found.severity],
        code=found.code,
        source="vibe",
    )


def quick_fixes(buffer: Buffer, found: Sequence[Diagnostic], wanted: types.Range) -> list[types.CodeAction]:
    start, end = buffer.offset(wanted.start), buffer.offset(wanted.end)
    mendable = [each for each in found if each.replacement is not None]
    here = [each for each in mendable if each.span.start <= end and start <= each.span.end]
    actions = [_fix(buffer, _title(each), [each]) for each in here]
    if here and len(mendable) > 1:
        actions.append(_fix(buffer, f"Mend all {len(mendable)} such mistakes in this file", mendable))
    return actions


def _related(file: Vibefile, by_slug: dict[str, Vibefile]) -> list[Vibefile]:
    """The files that share a slug with this one, or that its `after` leads to."""
    related: dict[int, Vibefile] = {}
    slugs = [slug for change in file.changes for slug in (change.slug, *map(slug_of, change.plan.after))]
    while slugs:
        if (other := by_slug.get(slugs.pop())) and id(other) not in related:
            related[id(other)] = other
            slugs += (slug_of(title) for change in other.changes for title in change.plan.after)
    return list(related.values())


def _title(found: Diagnostic) -> str:
    if found.replacement:
        return f"Change to {plain(found.replacement[:60])}"
    return f"Remove the {plain(found.source.text[found.span.start : found.span.end])}"


def _fix(buffer: Buffer, title: str, found: Sequence[Diagnostic]) -> types.CodeAction:
    return types.CodeAction(
        title,
        types.CodeActionKind.QuickFix,
        [lsp_diagnostic(buffer, each) for each in found],
        is_preferred=len(found) == 1,
        edit=types.WorkspaceEdit({buffer.uri: [buffer.edit(each.span, _spaced(each)) for each in found]}),
    )


def _spaced(found: Diagnostic) -> str:
    """Without its comma, `add,modify` would be one word."""
    before, after = found.source.text[: found.span.start][-1:], found.source.text[found.span.end :][:1]
    return found.replacement or (" " if before.strip() and after.strip() else "")
