"""The lines of a file of results. Each is one JSON object, whose `kind` says which."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, convert

from vibelang.model.verdict import Failure, Verdict
from vibelang.store.documents import parse

MAX_TRIALS = 100_000


class Record(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    pass


class Line(Record, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    pass


class CaseInfo(Record, frozen=True, kw_only=True):
    name: str
    title: str
    task: str
    """A digest of what is asked and how it is judged."""
    start: str
    turns: tuple[str, ...]
    tags: tuple[str, ...] = ()
    landed: str | None = None
    passes_idle: bool = False
    """Its checks pass with no work done, so it cannot tell agents apart."""
    held_idle: tuple[str, ...] = ()
    """The acceptance items, as written, that pass with no work done."""


class Opened(Line, frozen=True, kw_only=True):
    """Written at the start, and at each resumption."""

    format: Literal[1]
    key: str
    """A digest of the cases, the arms and all else that could change a trial's outcome."""
    time: float
    project: str
    trials: Annotated[int, Meta(ge=1, le=MAX_TRIALS)]
    cases: Annotated[tuple[CaseInfo, ...], Meta(min_length=1)]
    arms: Annotated[tuple[str, ...], Meta(min_length=1)]


class TurnResult(Record, frozen=True, kw_only=True):
    slug: str
    verdict: Verdict
    attempts: tuple[tuple[Failure, ...], ...]
    """What was wrong with each."""
    diff: str = ""
    reply: str = ""


class Played(Line, frozen=True, kw_only=True):
    case: str
    arm: str
    number: Annotated[int, Meta(ge=0, le=MAX_TRIALS)]
    seconds: float = 0
    cost: float | None = None
    """In US dollars."""
    tokens: int | None = None


class Trial(Played, frozen=True, kw_only=True):
    passed: bool
    turns: tuple[TurnResult, ...]
    """They end with the first that did not pass."""
    wrecked: str | None = None
    """Why the last turn could not be judged, where that is the agent's doing."""
    workspace: str | None = None

    @property
    def passed_at_once(self) -> bool:
        return self.passed and all(len(turn.attempts) == 1 for turn in self.turns)

    @property
    def failures(self) -> list[Failure]:
        """Those of every attempt, also if a later one mended them."""
        return list(dict.fromkeys(each for turn in self.turns for attempt in turn.attempts for each in attempt))


class Setback(Played, frozen=True, kw_only=True):
    """A try at a trial that gave no verdict. It counts as neither a pass nor a failure."""

    cause: Literal["outage", "unavailable", "error"]
    """An `outage` may end by itself. An agent that is `unavailable` needs a person, as for logging in."""
    message: str
    hint: str = ""


class Finished(Line, frozen=True, kw_only=True):
    """Every trial has its verdict."""


AnyLine = Opened | Trial | Setback | Finished


def decode_outcome(answer: bytes) -> Trial | Setback:
    outcome: Trial | Setback = convert(parse(answer), Trial | Setback)
    return outcome
