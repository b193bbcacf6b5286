import click

from vibelang.cli.options import json_option, repo_option
from vibelang.cli.restoration import show
from vibelang.repo.git import Repository
from vibelang.runner.undo import undo


@click.command("undo")
@repo_option
@json_option
def command(folder: str, as_json: bool) -> int:
    """Go back to the start of the last run, passed or failed.

    The files, the index and the branch are saved first, so `vibe redo` takes this back.
    """
    way_back = "`vibe redo` takes this back."
    nothing = "The last run has been taken back already. `vibe redo` brings its work back."
    return show(undo(Repository(folder)), as_json, did="Undid", nothing=nothing, way_back=way_back)
