"""`no migrations`"""

from collections.abc import Iterator

from vibelang.ecosystems.migrations import may_be_migration, tool_by_content, tool_by_name
from vibelang.model.constraints import NoMigrations
from vibelang.repo.contents import Edit
from vibelang.verifier.constraints.view import Covers, Finding, View, unread


def check(form: NoMigrations, covers: Covers, view: View) -> Iterator[Finding]:
    doubtful = []
    for edit in view.edits:
        if covers(edit.path) and (tool := tool_by_name(edit.path)):
            yield _finding(edit, tool)
        elif covers(edit.path) and may_be_migration(edit.path):
            doubtful.append(edit)
    for edit, before, after in view.contents.of(doubtful):
        if tool := tool_by_content(edit.path, after.text) or tool_by_content(edit.path, before.text):
            yield _finding(edit, tool)
        elif after.unread:
            yield unread(edit.path, after.unread, "only its name says that it is no migration")


def _finding(edit: Edit, tool: str) -> Finding:
    verb = "added" if not edit.before else "modified" if edit.after else "removed"
    return Finding(edit.path, None, f"a migration or schema file ({tool}) is {verb}")
