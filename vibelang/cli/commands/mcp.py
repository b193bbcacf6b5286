import click

from vibelang.cli.options import repo_option


@click.command("mcp")
@repo_option
def command(folder: str) -> int:
    """Serve check, contract, may_touch and verify to a chat, over MCP.

    It speaks on standard input and output. It cannot authorize an irreversible item, or waive a violation.
    """
    from vibelang.scaffold.doctor import require_mcp

    require_mcp()
    from vibelang.mcp.server import build_server

    build_server(folder).run("stdio")
    return 0
