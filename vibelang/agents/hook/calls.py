"""What a tool call would do, as far as its arguments tell."""

import os

# For each agent and tool: what the argument holds, and its name.
TOOLS = {
    "claude": {
        "Write": ("path", "file_path"),
        "Edit": ("path", "file_path"),
        "MultiEdit": ("path", "file_path"),
        "NotebookEdit": ("path", "notebook_path"),
        "Bash": ("shell", "command"),
        "Monitor": ("shell", "command"),
    },
    "codex": {"apply_patch": ("patch", "command"), "Bash": ("shell", "command")},
    "opencode": {
        "write": ("path", "filePath"),
        "edit": ("path", "filePath"),
        "apply_patch": ("patch", "patchText"),
        "bash": ("shell", "command"),
    },
}
_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_BEFORE_A_COMMAND = {"!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nohup", "sudo", "then", "time"}
_BEFORE_A_COMMAND |= {"timeout", "until", "while", "xargs"}
_GIT_OPTIONS_WITH_A_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}


def patched_paths(patch: str) -> list[tuple[str, bool]]:
    """Each path of a multi-file patch, and whether it is removed."""
    paths: list[tuple[str, bool]] = []
    is_updating = False
    for line in patch.split("\n"):
        # Within an update, a line that starts with a space is the file's own text.
        if not (line := line if is_updating else line.lstrip()).startswith(_HEADERS):
            continue
        header, _, path = line.partition(":")
        is_updating = header in ("*** Update File", "*** Move to")
        if header == "*** Move to" and paths:
            paths[-1] = paths[-1][0], True
        paths.append((path.strip(), header == "*** Delete File"))
    return paths


def pushes(script: str) -> bool:
    """Whether a shell script runs `git push` in a plain way. Text that only mentions it does not count."""
    return "push" in script and any(map(_is_push, _commands(script)))


def _commands(script: str) -> list[list[str]]:
    import re
    import shlex

    script = re.sub(r"""(?s)<<-?\s*["']?(\w+)["']?([^\n]*\n).*?^\s*\1$""", r"\2", script, flags=re.MULTILINE)
    script = re.sub(r"(?m)^\s*#.*", "", script).replace("\\\n", "")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            commands.append([]) if word and not word.strip(lexer.punctuation_chars) else commands[-1].append(word)
    except ValueError:
        pass  # an open quote, where the shell stops too
    return commands


def _is_push(words: list[str]) -> bool:
    rest = iter(words)
    program = next((w for w in rest if not (w in _BEFORE_A_COMMAND or "=" in w or w[:1] in "-0123456789")), "")
    if os.path.basename(program) in ("sh", "bash", "zsh", "eval"):
        return any(map(pushes, rest))
    for word in rest if os.path.basename(program) == "git" else ():
        if word in _GIT_OPTIONS_WITH_A_VALUE:
            next(rest, None)
        elif not word.startswith("-"):
            return word == "push"
    return False
