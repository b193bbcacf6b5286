"""What the verifier gets to know of a round's work."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from vibelang.agents.agent import Attempt, Work
from vibelang.process.job import Finished

if TYPE_CHECKING:
    from vibelang.model.record import Record


class Judge(Protocol):
    def require(self) -> None:
        """Raises `AgentUnavailable` if it is plain already that it cannot answer."""

    def answer(self, root: str, prompt: str, timeout: float) -> str: ...


class _Conversation(Struct, frozen=True):
    tool_names: tuple[str, ...] | None
    final_text: str
    ask: Callable[[str, float], str]


class Minutes:
    """Of one agent's attempts."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._tool_names: tuple[str, ...] | None = None

    def open(self, attempt: Attempt) -> None:
        if attempt.number == 1:
            self._tool_names = None
        if attempt.has_item("judge"):
            self._judge.require()

    def close(self, attempt: Attempt, done: Finished, record: "Record | None") -> Work:
        """With no record, the agent's reply is the end of its output."""
        if record:
            self._tool_names = (*(self._tool_names or ()), *record.tool_names)
        text, cost, tokens = (record.final_text, record.cost, record.tokens) if record else (done.output, None, None)
        conversation = _Conversation(self._tool_names, text, partial(self._judge.answer, attempt.root))
        return Work(done.exit_code, done.timed_out, done.output, conversation, cost, tokens)
