"""What the verifier may know of an agent. Only the runner supplies it, so `vibe verify` never reaches a model."""

from collections.abc import Sequence
from typing import Protocol


class Conversation(Protocol):
    @property
    def tool_names(self) -> Sequence[str] | None:
        """The tool of each call that the agent made in this round. None if it does not report its calls."""

    @property
    def final_text(self) -> str: ...

    def ask(self, prompt: str, timeout: float) -> str:
        """A model's answer, in a fresh conversation with no write access. Raises `VibeError` if none comes."""
