import click

from vibelang.cli.options import project_root, repo_option
from vibelang.scaffold.init import initialise


@click.command("init")
@repo_option
def command(folder: str) -> int:
    """Write a configuration and an example Vibefile. Nothing is overwritten."""
    for name, is_new in initialise(project_root(folder)).items():
        print(f"{'wrote' if is_new else 'kept '}  {name}")
    print("\nNext: edit .vibe/changes/example.vibe, then `vibe run .vibe/changes/example.vibe`.")
    return 0
