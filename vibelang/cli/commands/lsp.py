import click

from vibelang.cli.options import project_root


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # some editors add it unasked
def command() -> int:
    """Serve an editor: errors, completion, hover, rename and layout.

    It speaks the Language Server Protocol on standard input and output, and runs no command of a Vibefile.
    """
    from vibelang.lsp.stdio import serve  # `vibe --help` loads this module too

    return serve(project_root)
