"""One shell command, from its start to the end of all that it started."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import NamedTuple, Self

from vibelang.process import family
from vibelang.process.environment import command_environment
from vibelang.process.log import BoundedLog
from vibelang.process.signals import uninterrupted

TIMED_OUT = 124
_POLL_SECONDS = 0.02


class Finished(NamedTuple):
    exit_code: int
    """As a shell gives it: 128 plus the number of a signal. After a timeout it is 124."""
    timed_out: bool
    seconds: float
    output: str
    """The end of standard output and standard error, as they came."""


class Job:
    """A running command. Leaving the `with` block ends it and all that it started.

    A string runs in `sh`; a sequence is a program and its arguments. `env` adds to the environment, and None removes
    a variable. `stdin` is the path of a file. `on_output` gets each piece of output, on another thread.
    """

    def __init__(
        self,
        command: str | Sequence[str],
        cwd: str,
        *,
        env: Mapping[str, str | None] | None = None,
        log: str | None = None,
        stdin: str | None = None,
        on_output: Callable[[bytes], None] | None = None,
        marker: str | None = None,
    ) -> None:
        self._marker = marker or new_marker()
        self._argv = ["sh", "-c", command] if isinstance(command, str) else list(command)
        self._env = command_environment(env or {}, {"PWD": cwd, family.MARKER: self._marker})
        self._cwd, self._stdin, self._on_output = cwd, stdin, on_output
        self._log = BoundedLog(log)
        self._ended = Event()
        self._reader = Thread(target=self._read, daemon=True)

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        with self._expected(), open(self._stdin or os.devnull, "rb") as stdin:
            self._process = subprocess.Popen(
                self._argv,
                cwd=self._cwd,
                env=self._env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            family.record_leader(self._marker, self._process.pid)
            with uninterrupted():  # the thread inherits this, so that signals reach only the caller
                self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def output(self) -> str:
        return self._log.tail

    @property
    def exit_code(self) -> int | None:
        """None while the command runs."""
        code = self._process.poll()
        return 128 - code if code is not None and code < 0 else code

    def wait(self, timeout: float, stop: Event | None = None) -> Finished:
        """Wait until the command exits, the time is up or `stop` is set. Then end all that it started."""
        deadline = self._began + timeout
        pause = 0.0002
        while self.exit_code is None and time.monotonic() < deadline and not (stop and stop.is_set()):
            if self._reader.is_alive():
                self._reader.join(_POLL_SECONDS)
            else:
                time.sleep(pause := min(pause * 2, _POLL_SECONDS))
        code, seconds = self.exit_code, time.monotonic() - self._began
        self.end()
        return Finished(TIMED_OUT if code is None else code, code is None, seconds, self.output)

    def end(self) -> None:
        if self._ended.is_set():
            return
        with uninterrupted():
            family.end_family(self._marker)
            self._process.poll()
            family.forget_job(self._marker)
            self._ended.set()
            self._reader.join()
            self._log.close()

    @contextmanager
    def _expected(self) -> Iterator[None]:
        family.expect_job(self._marker)
        try:
            yield
        except BaseException:
            family.end_family(self._marker)
            family.forget_job(self._marker)
            self._log.close()
            raise

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            poller = select.poll()
            poller.register(pipe, select.POLLIN)
            # A process that we cannot end may hold the pipe open, so the end of the job is the end of its output.
            reads_left = 64
            while reads_left:
                ended = self._ended.is_set()
                reads_left -= ended
                if not poller.poll(0 if ended else _POLL_SECONDS * 1000):
                    if ended:
                        return
                    continue
                if not (chunk := os.read(pipe.fileno(), 65536)):
                    return
                self._log.write(chunk)
                if self._on_output:
                    self._on_output(chunk)


def new_marker() -> str:
    return os.urandom(12).hex()


def run_command(
    command: str | Sequence[str],
    cwd: str,
    *,
    timeout: float,
    env: Mapping[str, str | None] | None = None,
    log: str | None = None,
    stop: Event | None = None,
) -> Finished:
    """Run a command with an empty standard input."""
    with Job(command, cwd, env=env, log=log) as job:
        return job.wait(timeout, stop)
