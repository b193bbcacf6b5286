"""`vibe hook AGENT BOUNDS`: a tool call comes as JSON on standard input. Exit 2 denies it, with the reason."""

import json
import os
import sys

from vibelang.agents.hook.bounds import NO_PUSH, Bounds
from vibelang.agents.hook.calls import TOOLS, patched_paths, pushes

DENIED = 2
_USAGE = f"usage: vibe hook {{{','.join(TOOLS)}}} BOUNDS\n`vibe run --agent NAME` installs this for one invocation."


def answer(arguments: list[str]) -> int:
    if len(arguments) not in (1, 2) or arguments[0] not in TOOLS or sys.stdin.isatty():
        print(_USAGE, file=sys.stderr)
        return DENIED
    try:
        reasons = _objections(arguments[0], arguments[1] if arguments[1:] else "")
    except Exception as error:  # with any other exit status, the agent would go ahead
        reasons = [f"vibe cannot tell whether this call is in scope, so it is denied: {error!r}"]
    if reasons:
        print("\n".join(reasons), file=sys.stderr)
    return DENIED if reasons else 0


def _objections(agent: str, saved: str) -> list[str]:
    call = json.loads(sys.stdin.buffer.read())
    if call["tool_name"] not in TOOLS[agent]:
        return []
    holds, key = TOOLS[agent][call["tool_name"]]
    if holds == "shell":
        return [NO_PUSH] if pushes(call["tool_input"].get(key, "")) else []
    with open(saved, "rb") as file:
        bounds = Bounds(**json.load(file))
    value, cwd = call["tool_input"][key], call.get("cwd") or bounds.root
    paths = patched_paths(value) if holds == "patch" else [(value, False)]
    found = (bounds.objection(os.path.join(cwd, os.path.expanduser(path)), removes=removes) for path, removes in paths)
    return [reason for reason in found if reason]
