import os
import sys

import click

from vibelang.cli.options import json_option, located, print_json, project_root, repo_option
from vibelang.diagnostics import VibeError, counted
from vibelang.process.background import Background
from vibelang.repo.git import NoRepository, Repository
from vibelang.review.file_index import index_of


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path())
@repo_option
@json_option
def command(paths: tuple[str, ...], folder: str, as_json: bool) -> int:
    """Find the mistakes in Vibefiles, and write nothing.

    PATHS are files or folders; the default is all of .vibe/. Warnings do not change the exit status.
    """
    try:
        repo = Repository(folder)
    except NoRepository:
        root, listed = project_root(folder), None
    else:
        root, listed = repo.root, Background(lambda: index_of(repo)).result  # git works while Python imports
    from vibelang.report.errors import diagnostic_document, render_diagnostics
    from vibelang.report.palette import Palette
    from vibelang.review.check import check_files
    from vibelang.rules.files import vibefiles_in

    wanted = [located(path, folder) for path in paths] or [os.path.relpath(os.path.join(root, ".vibe"))]
    files = vibefiles_in(wanted) if paths or os.path.isdir(wanted[0]) else []
    if not files:
        raise VibeError(f"there is no Vibefile in {', '.join(wanted)}", "`vibe init` writes a first one.")
    found = check_files(files, root, listed, with_config=not paths)
    errors = sum(each.severity == "error" for each in found)
    if as_json:
        diagnostics = [diagnostic_document(each) for each in found]
        outcome = "failed" if errors else "passed"
        print_json({"passed": not errors, "outcome": outcome, "files": files, "diagnostics": diagnostics})
        return int(bool(errors))
    if found:
        print(render_diagnostics(found, Palette(sys.stderr)), file=sys.stderr)
    warnings = f", {counted(len(found) - errors, 'warning')}" if len(found) > errors else ""
    print(f"{counted(len(files), 'file')} checked: {counted(errors, 'error') if errors else 'no errors'}{warnings}.")
    return int(bool(errors))
