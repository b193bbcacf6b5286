"""The record of runs: one JSON line for each event, only ever appended to.

A *run* is one `vibe run` command. A *round* is one change's turn in it, of one or more attempts.
"""

import os
import time
from typing import Any, Literal

from msgspec import Struct, field

from vibelang.model.change import Entry
from vibelang.repo.git import Repository
from vibelang.store.documents import decode, encode
from vibelang.store.layout import private_path, read_private

_NAME = "ledger.jsonl"


class Event(Struct, frozen=True, kw_only=True, tag_field="event", tag=str.lower):
    time: float = field(default_factory=time.time)


class Started(Event, frozen=True):
    round: str
    run: str
    slug: str
    plan: str
    """The SHA-256 of plan.json."""
    start: str
    """The saved state that this round began with."""
    origin: str | None
    """The saved state that the change is judged from. None where that is the commit `base` alone."""
    base: str
    marker: str
    """The `VIBE_JOB` of the agent's processes."""
    manual: bool = False
    """A person does the work, and `vibe verify` ends the round."""


class Ended(Event, frozen=True):
    round: str
    outcome: Literal["passed", "failed", "needs-person", "error", "interrupted"]
    head: str
    files: dict[str, Entry | None] | None
    """The changed paths, as the round left them in the working tree. None where no one looked."""
    attempts: int = 0


class Restored(Event, frozen=True):
    """Written before the first file is touched, and again with `done` after the last."""

    kind: Literal["rollback", "undo", "redo"]
    rounds: tuple[str, ...]
    target: str
    replaced: str
    head: str
    done: bool


AnyEvent = Started | Ended | Restored


class Round(Struct):
    started: Started
    ended: Ended | None = None
    taken_back: bool = False

    @property
    def passed(self) -> bool:
        return self.ended is not None and self.ended.outcome == "passed" and not self.taken_back


class Ledger:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self.events: list[AnyEvent] = []
        self.rounds: dict[str, Round] = {}
        """Oldest first."""
        model: Any = AnyEvent
        for line in (read_private(repo, _NAME) or b"").splitlines():
            try:
                self._apply(decode(line, model))
            except ValueError:
                continue  # torn by a crash or a full disk

    def append(self, event: AnyEvent) -> None:
        # One write, so that lines never mix. Its first line break ends a line that was torn.
        with open(private_path(self._repo, _NAME), "a+b") as file:
            size = os.fstat(file.fileno()).st_size
            torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * torn + encode(event) + b"\n")
        self._apply(event)

    def rounds_of(self, slug: str) -> list[Round]:
        return [each for each in self.rounds.values() if each.started.slug == slug]

    def left_by_passes(self, *, after: float = 0, but: str = "") -> dict[str, Entry | None]:
        """Each file of a change that passed, as the latest such change left it."""
        left: dict[str, Entry | None] = {}
        for each in self.rounds.values():
            if each.passed and each.ended and each.started.time >= after and each.started.slug != but:
                left.update(each.ended.files or {})
        return left

    def _apply(self, event: AnyEvent) -> None:
        self.events.append(event)
        if isinstance(event, Started):
            self.rounds[event.round] = Round(event)
        elif isinstance(event, Ended) and event.round in self.rounds:
            self.rounds[event.round].ended = event
        elif isinstance(event, Restored) and event.done:
            for name in self.rounds.keys() & event.rounds:
                self.rounds[name].taken_back = event.kind != "redo"
