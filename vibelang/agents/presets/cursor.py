"""Cursor's command line, taken as one that prints plain text."""

from vibelang.agents.presets.preset import Call, Preset

CURSOR = Preset(
    name="cursor",
    title="Cursor",
    program="cursor-agent",
    install="Install Cursor's command line, as its manual says.",
    login="Log in with `cursor-agent login`, or set CURSOR_API_KEY.",
    always=("--print", "--trust", "--output-format", "text"),
    work=Call(("--force",)),
    ask=Call(("--mode", "ask")),
    read=Call(("--mode", "ask")),
    last=("{prompt}",),
)
