"""What the runner gives an agent, and what it gets back."""

from typing import Protocol

from msgspec import Struct

from vibelang.model.conversation import Conversation
from vibelang.model.plan import Contract
from vibelang.model.progress import Progress


class Attempt(Struct, frozen=True, kw_only=True):
    root: str
    git_dir: str
    folder: str
    """The run's folder, `.vibe/runs/<slug>`."""
    number: int
    """From 1."""
    contract: Contract
    policy: Contract | None
    prompt: str
    """The whole contract, then the feedback."""
    feedback: str
    """The last report and any note alone, for an agent that goes on with its conversation."""
    prompt_file: str
    question_file: str
    log: str
    timeout: float
    marker: str
    """The `VIBE_JOB` for its processes, by which `vibe undo` finds them after a kill."""
    env: dict[str, str | None]
    progress: Progress


class Work(Struct, frozen=True):
    exit_code: int
    timed_out: bool
    output: str
    """The end of what it printed."""
    conversation: Conversation | None = None
    cost: float | None = None
    """Of this attempt, in US dollars, where the agent reports it."""
    tokens: int | None = None


class Agent(Protocol):
    """One is made for each round, so it may remember its conversation from one attempt to the next."""

    @property
    def name(self) -> str:
        """Short, and free of secrets: it goes into commit messages."""

    def work(self, attempt: Attempt) -> Work:
        """Returns when all that the agent started has ended. Raises `VibeError` if it cannot work at all."""
