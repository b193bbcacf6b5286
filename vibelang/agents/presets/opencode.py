"""OpenCode."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vibelang.agents.presets.preset import Call, Guard, Preset, trouble
from vibelang.model.record import AnyEvent, Done, Note, Session, Text, ToolCall, Usage

_SETTINGS = "OPENCODE_CONFIG_CONTENT"
_PLUGIN = """\
import { spawnSync } from "node:child_process"

const [program, ...words] = %s

export const Vibe = async ({ directory }) => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    const input = JSON.stringify({ cwd: directory, tool_name: tool, tool_input: args })
    const { status, stderr } = spawnSync(program, words, { input, encoding: "utf8" })
    if (status === 2) throw new Error(stderr)
  },
})
"""


def _translate(event: Any) -> Iterator[AnyEvent]:
    match event:
        case {"type": "step_start", "sessionID": session}:
            yield Session(session)
        case {"type": "tool_use", "part": {"tool": name, "state": state}}:
            yield ToolCall(name, state.get("input"))
            if "error" in state:
                yield Note(state["error"])
        case {"type": "text", "part": {"text": text}}:
            yield Text(text)
        case {"type": "step_finish", "part": {"tokens": tokens} as step}:
            read = tokens["input"] + sum(tokens.get("cache", {}).values())
            yield Usage(read, tokens["output"] + tokens.get("reasoning", 0), step.get("cost"))
            if step.get("reason") == "stop":
                yield Done()
        case {"type": "error", "error": error}:
            data = error.get("data") or {}
            yield trouble(data.get("message") or error["name"], data.get("statusCode"))


def _guard(guard: Guard) -> Call:
    """Its only hook is a plugin, named in a variable that may hold settings of the user's too."""
    try:
        settings = json.loads(os.environ.get(_SETTINGS) or "{}")
        settings["plugin"] = [*settings.get("plugin", ()), Path(guard.private, "hook.js").as_uri()]
    except (ValueError, TypeError, AttributeError):
        return Call()  # it takes comments there, which we would lose settings over
    return Call(env={_SETTINGS: json.dumps(settings)}, files={"hook.js": _PLUGIN % json.dumps(guard.hook)})


def _question(*tools: str) -> Call:
    return Call(env={"OPENCODE_PERMISSION": json.dumps({"*": "deny", **dict.fromkeys(tools, "allow")})})


OPENCODE = Preset(
    name="opencode",
    title="OpenCode",
    program="opencode",
    install="Install it with `npm install -g opencode-ai`.",
    login="Log in with `opencode auth login`, and name the model as PROVIDER/MODEL.",
    always=("run", "--format", "json", "--title", "vibe", "--dir", "{cwd}"),
    work=Call(("--auto",)),
    ask=_question(),
    read=_question("read", "grep", "glob", "list"),
    resume=("--session", "{session}"),
    translate=_translate,
    guard=_guard,
)
