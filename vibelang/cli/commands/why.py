import os
import re
import sys

import click

from vibelang.cli.options import json_option, located, print_json, repo_option
from vibelang.history.why import explain
from vibelang.repo.git import Repository
from vibelang.report.history import render_why
from vibelang.report.palette import Palette


@click.command("why")
@click.argument("place", metavar="FILE[:LINE]")
@repo_option
@json_option
def command(place: str, folder: str, as_json: bool) -> int:
    """Show the change behind some code, with its goal and requirements.

    LINE is a number, or a range such as 10-20. Without it, all of the file's lines count.
    """
    path, lines = place, None
    # A column may follow, as in a compiler's message.
    numbered = re.fullmatch(r"(?s)(.+?):([0-9]{1,12})(?:[-,]([0-9]{1,12})|:[0-9]+)?:?", place)
    if numbered and not os.path.lexists(located(place, folder)):
        path, lines = numbered[1], (int(numbered[2]), int(numbered[3] or numbered[2]))
    repo = Repository(folder)
    explanation = explain(repo, repo.relative(located(path, folder)), lines)
    if as_json:
        print_json(explanation)
    else:
        sys.stdout.write(render_why(explanation, Palette(sys.stdout)))
    return 0
