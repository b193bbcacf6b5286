import os
import sys

import click

from vibelang.cli.options import json_option, print_json, repo_option
from vibelang.history.status import statuses
from vibelang.repo.git import Repository
from vibelang.report.palette import Palette
from vibelang.report.status import render_status


@click.command("status")
@repo_option
@json_option
def command(folder: str, as_json: bool) -> int:
    """Show where each change stands, and what to type next."""
    changes = statuses(Repository(folder), os.getcwd())
    if as_json:
        print_json({"changes": changes})
    else:
        sys.stdout.write(render_status(changes, Palette(sys.stdout)))
    return 0
