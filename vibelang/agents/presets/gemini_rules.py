"""A scope as deny rules for Gemini CLI, which takes a hook only from its settings files.

The rules are RE2 expressions over a call's arguments as JSON. They only deny, so they lift no rule of the user's, and
where they cannot tell they let the call through.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vibelang.agents.hook.bounds import NO_PUSH, OUTPUT_FOLDERS, Bounds
from vibelang.patterns import Glob, PatternSet, parse_pattern

WRITING_TOOLS = ["write_file", "replace"]
_LONGEST_RULE = 1800
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")


def deny(tools: str | list[str], message: str = "This conversation is read-only.", **condition: str) -> str:
    fields = {"toolName": tools, **condition, "decision": "deny", "priority": 999, "denyMessage": message}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())


def deny_rules(bounds: Bounds) -> str:
    opening = rf'\x00"file_path":"(?:{_literal(bounds.root)}/|\./|)'
    denied = [(pattern, bounds.rule_reason("This file")) for pattern in bounds.rules]
    denied += ((p, bounds.forbid_reason("This file", each, p)) for each in bounds.binding for p in each["forbid"])
    expressions = [
        (f"(?i:{_expression(glob)})", reason)
        for pattern, reason in denied
        if not _is_in_the_way(pattern, bounds)
        for glob in parse_pattern(pattern)
    ]
    expressions += ((way, bounds.scope_reason("This file")) for way in _ways_out(bounds))
    rules = [deny("run_shell_command", NO_PUSH, commandPrefix="git push")]
    for expression, reason in expressions:
        if len(opening + expression) <= _LONGEST_RULE:
            rules.append(deny(WRITING_TOOLS, reason, argsPattern=opening + expression))
    return "\n".join(rules)


def has_admin_rules() -> bool:
    """Whether the system's settings name rule files, which ours would replace."""
    named = (os.environ.get(f"GEMINI_CLI_SYSTEM_{kind}_PATH") for kind in ("SETTINGS", "DEFAULTS"))
    usual = (f"{folder}/{name}" for folder in _SYSTEM_FOLDERS for name in ("settings.json", "system-defaults.json"))
    for path in (*filter(None, named), *usual):
        with suppress(OSError):
            if b"adminPolicyPaths" in Path(path).read_bytes():
                return True
    return False


def _is_in_the_way(pattern: str, bounds: Bounds) -> bool:
    """Of a file that the agent must put back, or of its question."""
    matcher = PatternSet([pattern], ignore_case=True)
    return any(path in matcher for path in (*bounds.changed, f"{OUTPUT_FOLDERS[0]}change/question.md"))


def _expression(glob: Glob) -> str:
    """No group is repeated: Gemini CLI refuses that."""
    *folders, last = glob.segments
    parts = ['(?:|[^/"][^"]*/)' if segment == "**" else f"{_segment(segment)}/" for segment in folders]
    if last != "**":
        return f'{"".join(parts)}{_segment(last)}"'
    return f'{"".join(parts)[:-1]}["/]' if folders else '[^/"]'


def _segment(segment: str) -> str:
    """`*` must not match the `.` of `./`, or the nothing before an absolute path."""
    gap = '[^/"]*' if segment.strip(".*") else '[^/"]*[^/".][^/"]*'
    return gap.join(map(_literal, segment.split("*")))


def _ways_out(bounds: Bounds) -> Iterator[str]:
    """RE2 has no negation, so these spell out each point where a path parts from all that is allowed."""
    globs = (glob for each in bounds.binding for pattern in each["allow"] for glob in parse_pattern(pattern))
    starts = {_fixed_start(glob) for glob in globs} | {*bounds.changed, *OUTPUT_FOLDERS}
    starts = {re.split(r"[^ !#-\[\]-~]", start)[0] for start in (*starts, "/", "./", "../")}
    following: dict[str, set[str]] = {}
    for start in sorted(starts):
        if not any(start[:length] in starts for length in range(len(start))):
            for length, character in enumerate(start):
                following.setdefault(start[:length], set()).add(character)
    ways = [f"{_literal(prefix)}[^{_literal(''.join(sorted(nexts)))}]" for prefix, nexts in following.items()]
    while ways:
        batch = [ways.pop()]
        while ways and sum(map(len, batch)) + len(ways[-1]) < _LONGEST_RULE // 3:
            batch.append(ways.pop())
        yield f"(?:{'|'.join(batch)})"


def _fixed_start(glob: Glob) -> str:
    return "/".join(glob.segments).partition("*")[0].rstrip("/")


def _literal(text: str) -> str:
    """As it stands in JSON. Escapes by number keep Gemini CLI from taking a bracket for a repeated group."""
    quoted = json.dumps(text, ensure_ascii=False)[1:-1]
    return re.sub(r"[^\w/\x80-\U0010ffff]", lambda found: f"\\x{ord(found[0]):02x}", quoted)
