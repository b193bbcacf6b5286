import click

from vibelang.cli.options import json_option, repo_option
from vibelang.cli.restoration import show
from vibelang.repo.git import Repository
from vibelang.runner.undo import redo


@click.command("redo")
@repo_option
@json_option
def command(folder: str, as_json: bool) -> int:
    """Bring back what the last rollback or undo replaced."""
    nothing = "What the last rollback or undo replaced has been brought back already."
    return show(
        redo(Repository(folder)), as_json, did="Redid", nothing=nothing, way_back="`vibe undo` takes this back."
    )
