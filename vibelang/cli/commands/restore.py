import click

from vibelang.cli.options import json_option, repo_option
from vibelang.cli.restoration import show
from vibelang.repo.git import Repository
from vibelang.runner.undo import restore_files


@click.command("restore")
@click.argument("state")
@click.argument("paths", nargs=-1, required=True, type=click.Path())
@repo_option
@json_option
def command(state: str, paths: tuple[str, ...], folder: str, as_json: bool) -> int:
    """Bring back single files from a state that a run saved.

    A run's report gives this command for each edit that an agent took back. PATHS are from the repository root.
    """
    done = restore_files(Repository(folder), state, paths)
    return show(done, as_json, did=f"From {state}", way_back=f"State {done.saved} holds what was there.")
