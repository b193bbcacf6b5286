"""`run`: a shell command must exit 0."""

from vibelang.model.acceptance import Run
from vibelang.model.verdict import CommandResult
from vibelang.verifier.acceptance.context import Context, Result, how_it_ended


def check(item: Run, context: Context) -> Result:
    log = f"{context.log_prefix}.log"
    done = context.run(item.value, log)
    command = CommandResult(item.value, done.exit_code == 0, done.exit_code)
    if command.ok:
        return Result("passed", log=log, command=command)
    return Result("failed", how_it_ended(done, context.timeout), done.output, log, command=command)
