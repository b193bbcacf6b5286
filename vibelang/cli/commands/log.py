import sys

import click

from vibelang.cli.options import json_option, print_json, repo_option
from vibelang.diagnostics import VibeError
from vibelang.history.log import landed_changes
from vibelang.repo.git import Repository
from vibelang.repo.refs import head_commit, resolve


@click.command("log")
@click.argument("ref", required=False)
@click.option("-n", "--max-count", type=click.IntRange(1), metavar="N", help="Show only the newest N changes.")
@repo_option
@json_option
def command(ref: str | None, max_count: int | None, folder: str, as_json: bool) -> int:
    """List the changes that have landed, newest first.

    They are read from the history of REF; the default is HEAD.
    """
    repo = Repository(folder)
    if not (tip := head_commit(repo) if ref is None else resolve(repo, ref)):
        raise VibeError(f"`{ref}` names no commit", "Name a branch, a tag or a commit. For a file, use `vibe why`.")
    changes = landed_changes(repo, tip)[:max_count]
    if as_json:
        print_json({"changes": changes})
        return 0
    from vibelang.report.history import render_log
    from vibelang.report.palette import Palette

    sys.stdout.write(render_log(changes, Palette(sys.stdout)))
    return 0
