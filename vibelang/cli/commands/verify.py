import os
from typing import IO

import click

from vibelang.cli.options import Words, json_option, located, print_json, repo_option, verdict_options
from vibelang.process.background import Background
from vibelang.repo.git import Repository
from vibelang.repo.state import Layer, capture


@click.command("verify")
@click.argument("contracts", nargs=-1, type=click.Path())
@click.option("--base", metavar="REF", help="The target. The default is the CI job's, else the default branch.")
@click.option("--committed", is_flag=True, help="Judge HEAD alone.")
@click.option("--staged", is_flag=True, help="Judge the index alone.")
@click.option("--scope-only", is_flag=True, help="Run no acceptance item.")
@click.option("--only", multiple=True, metavar="NAME", help="Run only this item, and what it needs.")
@click.option("--message-file", type=click.File("rb"), help="Count the Vibe-Change lines of this commit message too.")
@click.option("--waive", type=Words("Reason"), default=(), metavar="REASON,…", help="Overrule these violations.")
@click.option("--by", metavar="WHO", help="Who waives them.")
@verdict_options
@repo_option
@json_option
def command(
    contracts: tuple[str, ...],
    base: str | None,
    committed: bool,
    staged: bool,
    scope_only: bool,
    only: tuple[str, ...],
    message_file: IO[bytes] | None,
    waive: tuple[str, ...],
    by: str | None,
    strict: bool,
    strict_on: tuple[str, ...],
    authorize: tuple[str, ...],
    folder: str,
    as_json: bool,
) -> int:
    """Judge a change by its contract. No model is called.

    A contract is a Vibefile or a plan.json. With none named, the contracts are the Vibefiles that the change adds
    and those that its commits name in a Vibe-Change line.
    """
    if committed and staged:
        raise click.UsageError("--committed and --staged exclude each other")
    if scope_only and only:
        raise click.UsageError("--scope-only and --only exclude each other")
    if waive and not (by and by.strip()):
        raise click.UsageError("--waive needs --by WHO: the report names who gave the waiver")
    repo = Repository(folder)
    # Git works while Python imports. A run's plan is judged from its saved start, which needs another kind of look.
    early = (
        None if any(".vibe/runs/" in os.path.abspath(path) for path in contracts) else Background(lambda: capture(repo))
    )
    from vibelang.report.console import Console
    from vibelang.verifier.case import Options
    from vibelang.verifier.verify import verify

    console = Console(json=as_json)
    layer: Layer = "head" if committed else "index" if staged else "work"
    verdict = verify(
        repo,
        [located(path, folder) for path in contracts],
        base=base,
        layer=layer,
        message=message_file.read().decode(errors="replace") if message_file else "",
        options=Options(
            scope_only=scope_only,
            only=only,
            authorize=authorize,
            strict=strict,
            strict_on=strict_on,
            waive=waive,
            waived_by=by or "",
        ),
        progress=console,
        state=early.result() if early else None,
    )
    print_json(verdict) if as_json else console.judged(verdict)
    return verdict.exit_status
