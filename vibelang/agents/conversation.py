"""What the verifier gets to know of one round's work."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vibelang.model.record import Record

Ask = Callable[[str, str, float], str]
"""From a prompt, the repository's root and a timeout to the judge's answer."""


class RoundConversation:
    def __init__(self, ask: Ask, root: str) -> None:
        self.tool_names: list[str] | None = None
        self.final_text = ""
        self._ask, self._root = ask, root

    def add(self, record: "Record | None") -> None:
        """None stands for an attempt that reported nothing."""
        self.final_text = record.final_text if record else ""
        if record:
            self.tool_names = [*(self.tool_names or ()), *record.tool_names]

    def ask(self, prompt: str, timeout: float) -> str:
        return self._ask(prompt, self._root, timeout)
