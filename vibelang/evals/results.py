"""Files of results: JSON lines, only ever appended to, and read one line at a time."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape, glob
from typing import BinaryIO

from msgspec import ValidationError, convert

from vibelang.diagnostics import VibeError
from vibelang.evals.records import AnyLine, Finished, Opened
from vibelang.model.base import to_json
from vibelang.repo.git import Repository
from vibelang.store.layout import private_path

_FOLDER = "evals"
_FINISHED = to_json(Finished()).encode() + b"\n"


def saved_results(repo: Repository, key: str = "*") -> list[str]:
    """Those in git's folder, oldest first."""
    found = glob(os.path.join(escape(repo.git_dir), "vibe", _FOLDER, f"*-{key}.jsonl"))
    return sorted(filter(os.path.getsize, found), key=os.path.getmtime)


def latest_results(repo: Repository) -> str:
    if not (found := saved_results(repo)):
        raise VibeError("no evaluation has been run here", "Run `vibe eval`, or name a file of results.")
    return found[-1]


def to_compare(repo: Repository) -> list[str]:
    """The latest, and if that has only one arm, the one before it."""
    opened = next(read_lines(latest := latest_results(repo)))[1]
    return saved_results(repo)[-2:] if isinstance(opened, Opened) and len(opened.arms) == 1 else [latest]


def default_results(repo: Repository, key: str, *, fresh: bool) -> str:
    """Only an unfinished evaluation is resumed: after a finished one, the model or the agent may have changed."""
    earlier = saved_results(repo, key)
    if earlier and not fresh and not _is_finished(earlier[-1]):
        return earlier[-1]
    return private_path(repo, _FOLDER, f"{time.strftime('%Y%m%d-%H%M%S')}-{len(earlier) + 1}-{key}.jsonl")


def read_lines(path: str) -> Iterator[tuple[int, AnyLine]]:
    """Each with its offset. The first is `Opened`."""
    if not os.path.isfile(path):
        raise VibeError(f"there is no file {path}", "Name the results of a `vibe eval`.")
    hint = "Name a file that `vibe eval` wrote, with this version of vibe."
    with open(path, "rb") as file:
        offset, is_open = 0, False
        for number, text in enumerate(file, 1):
            try:
                line = parse_line(text)
            except ValidationError as error:
                raise VibeError(f"{path}:{number} is not a result of `vibe eval`: {error}", hint) from None
            if not (is_open := is_open or isinstance(line, Opened)) and text.strip():
                raise VibeError(f"{path} does not hold the results of `vibe eval`", hint)
            if line:
                yield offset, line
            offset += len(text)
    if not is_open:
        raise VibeError(f"{path} holds no results", hint)


def parse_line(text: bytes) -> AnyLine | None:
    """None for one that a crash or a full disk has torn."""
    try:
        value = json.loads(text)
    except ValueError:
        return None
    line: AnyLine = convert(value, AnyLine)
    return line


class Appender:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def append(self, line: AnyLine) -> int:
        """Returns its offset."""
        end = self._file.seek(0, os.SEEK_END)
        is_torn = end > 0 and os.pread(self._file.fileno(), 1, end - 1) != b"\n"
        self._file.write(b"\n" * is_torn + to_json(line).encode() + b"\n")
        self._file.flush()
        return end + is_torn


@contextmanager
def appending(path: str) -> Iterator[Appender]:
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    is_new = not os.path.lexists(path)
    with open(path, "a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VibeError(f"another vibe is writing {path}", "Wait for it to end, or stop it.") from None
        try:
            yield Appender(file)
        finally:
            if is_new and not os.fstat(file.fileno()).st_size:
                os.unlink(path)


def _is_finished(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - len(_FINISHED)))
        return file.read() == _FINISHED
