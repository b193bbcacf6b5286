"""Any shell command as the agent."""

import os
import re
from collections.abc import Callable

from vibelang.agents.agent import Attempt, Work
from vibelang.agents.placeholders import expand
from vibelang.diagnostics import VibeError
from vibelang.process.job import Job

MAX_INLINE_PROMPT = 100 * 1024
_LONGEST_LINE = 4096


class Executor:
    def __init__(self, command: str) -> None:
        self._command, self._used = expand(command)
        # Only the program: its arguments, and variables set before it, may hold a key.
        program = re.match(r"""\s*(?:\w+=(?:"[^"]*"|'[^']*'|[^\s"'])*\s+)*([\w./~+-]+)(?:\s|$)""", command)
        self.name = os.path.basename(program[1]) if program else "executor"

    def work(self, attempt: Attempt) -> Work:
        inline = "{prompt}" in self._used
        if inline and len(attempt.prompt.encode()) > MAX_INLINE_PROMPT:
            raise VibeError("the prompt is over 100 KiB, too long for `{prompt}`", "Use `{promptFile}` instead.")
        env = {**attempt.env, "VIBE_REPO": attempt.root, "VIBE_PROMPT": attempt.prompt if inline else None}
        with Job(
            self._command,
            attempt.root,
            env=env,
            log=attempt.log,
            stdin=None if self._used & {"{prompt}", "{promptFile}"} else attempt.prompt_file,
            on_output=_by_line(attempt.progress.activity),
            marker=attempt.marker,
        ) as job:
            done = job.wait(attempt.timeout)
        return Work(done.exit_code, done.timed_out, done.output)


def _by_line(show: Callable[[str], None]) -> Callable[[bytes], None]:
    unfinished = b""

    def take(chunk: bytes) -> None:
        nonlocal unfinished
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        unfinished = unfinished[-_LONGEST_LINE:]
        for line in lines[-50:]:
            show(line.decode(errors="replace"))

    return take
