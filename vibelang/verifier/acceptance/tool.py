"""`tool`: the agent must have called a tool so often, in all the attempts of this round."""

from vibelang.diagnostics import VibeError, counted, listing
from vibelang.model.acceptance import Tool
from vibelang.model.record import common_tool_name
from vibelang.verifier.acceptance.context import Context, Result


def check(item: Tool, context: Context) -> Result:
    assert context.case.conversation
    if (names := context.case.conversation.tool_names) is None:
        hint = 'Use a preset that does, or have the executor print lines such as {"vibe": "tool", "name": "Bash"}.'
        raise VibeError(f'the agent does not report its tool calls, so `tool "{item.value}"` cannot be checked', hint)
    calls = [common_tool_name(name) for name in names].count(common_tool_name(item.value))
    least = 1 if item.min is None and item.max is None else item.min
    seen = f"it was called {counted(calls, 'time')}"
    if least is not None and calls < least:
        others = f"; the agent called {listing(sorted({*names})[:20], 'and')}" if names and not calls else ""
        return Result("failed", f"{seen}, not at least {least}{others}")
    if item.max is not None and calls > item.max:
        return Result("failed", f"{seen}, not at most {item.max}")
    return Result("passed", seen)
