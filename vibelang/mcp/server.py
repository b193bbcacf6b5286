"""The MCP tools. Their docstrings are what the model reads."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from vibelang._version import __version__
from vibelang.diagnostics import VibeError
from vibelang.history.status import statuses
from vibelang.mcp.commands import json_of
from vibelang.mcp.rules import contract_text, objections
from vibelang.model.verdict import Verdict
from vibelang.repo.git import Repository
from vibelang.report.errors import render_error
from vibelang.report.palette import Palette
from vibelang.report.text import render_bounded

_INSTRUCTIONS = (
    "A Vibefile is the contract for one change to this repository. Read it with `contract`, ask `may_touch` before you"
    " edit a file that it does not clearly allow, and call `verify` until it passes. Never edit the contract or"
    " .vibe/policy.vibe to get a pass: ask the user. Paths start at the repository root."
)
_LONGEST_REPORT = 16 * 1024
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)

File = Annotated[str, Field(description="A Vibefile or a plan.json, such as .vibe/changes/NAME.vibe.")]
Base = Annotated[str | None, Field(description="The branch that the change is meant for, if not the default branch.")]


def build_server(folder: str) -> MCPServer:
    """The repository is looked for at each call, so that a mistake in it reaches the chat and not only a log."""
    server = MCPServer("vibe", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")

    @server.tool(annotations=_READS)
    async def check(context: Context, paths: tuple[str, ...] = ()) -> CallToolResult:
        """Find the errors and weaknesses in Vibefiles: in these files or folders, or by default in all of .vibe/."""
        with _told():
            found = await json_of(["check", "--json", "--", *paths], Repository(folder).root, context.report_progress)
        return _result(found)

    @server.tool(annotations=_READS, structured_output=False)
    def contract(file: File, base: Base = None) -> str:
        """The whole contract of a change, with the repository's policy: its goal, scope, constraints and checks."""
        with _told():
            return contract_text(Repository(folder), file, base)

    @server.tool(annotations=_READS)
    def may_touch(file: File, paths: list[str], remove: bool = False, base: Base = None) -> CallToolResult:
        """Whether the contract lets each path be written (or, with `remove`, deleted), and the rule where not."""
        with _told():
            reasons = objections(Repository(folder), file, base, paths, remove)
        answers = [{"path": p, "allowed": not why, "reason": why} for p, why in zip(paths, reasons, strict=True)]
        return _result({"allowed": not any(reasons), "paths": answers})

    @server.tool(annotations=_READS)
    def status() -> CallToolResult:
        """Where each change of the repository stands, any open question, and the command to type next."""
        with _told():
            repo = Repository(folder)
            return _result({"changes": msgspec.to_builtins(statuses(repo, repo.root))})

    @server.tool()
    async def verify(
        context: Context, files: tuple[File, ...] = (), scope_only: bool = False, base: Base = None
    ) -> CallToolResult:
        """Judge the real git diff by its contracts, and run their checks. `scope_only` runs no check.

        With no files, the contracts are those that the change adds or that its commits name. An irreversible item
        never runs here: the outcome is then `needs-person`, and only the user can authorize it, at a terminal.
        """
        flags = ["--scope-only"] * scope_only + ([] if base is None else [f"--base={base}"])
        with _told():
            root = Repository(folder).root
            found = await json_of(["verify", "--json", *flags, "--", *files], root, context.report_progress)
        return _result(found, render_bounded(msgspec.convert(found, Verdict), _LONGEST_REPORT))

    return server


def _result(document: dict[str, Any], text: str | None = None) -> CallToolResult:
    """The bytes of a file name that is not UTF-8 cannot go into the protocol's JSON."""
    written = json.dumps(document, ensure_ascii=False).encode(errors="replace").decode()
    return CallToolResult(content=[TextContent(text=text or written)], structured_content=json.loads(written))


@contextmanager
def _told() -> Iterator[None]:
    """The SDK hides the text of any other exception from the model."""
    try:
        yield
    except VibeError as error:
        raise ToolError(render_error(error, Palette())) from None
    except (OSError, ValueError) as error:
        raise ToolError(str(error)) from None
