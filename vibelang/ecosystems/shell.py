"""What a shell command runs."""

import posixpath
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby, pairwise

from vibelang.ecosystems import TASK_FILES

_SHELLS = {"sh", "bash", "dash", "zsh", "source", "."}
_INTERPRETERS = {"python", "node", "tsx", "ts-node", "deno", "ruby", "perl", "php", "pwsh"}
# Words that stand before the program.
_LEADING = {
    *("if", "then", "else", "do", "while", "until", "!", "{", "env", "exec", "time", "timeout", "nice", "sudo"),
    *("uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "npx", "run", "cross-env", "xvfb-run"),
}
_OPERATORS = "();|&\n"


def simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a list or a pipeline. A line with an open quote has none."""
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        groups = groupby(lexer, lambda word: bool(word) and not word.strip(_OPERATORS))
        return [list(words) for is_operator, words in groups if not is_operator]
    except ValueError:
        return []


def scripts(command: str, folder: str = "") -> Iterator[str]:
    for words in simple_commands(command):
        program, *arguments = list(dropwhile(_is_leading, words)) or [""]
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[0])
        elif posixpath.basename(program) in _SHELLS and (inner := _value(arguments, "-c", "-ec", "-lc")):
            yield from scripts(inner, folder)
        else:
            paths = (posixpath.normpath(posixpath.join(folder, path)) for path in _files(program, arguments))
            yield from (path for path in paths if not path.startswith(("/", "../", "~")) and "$" not in path)


def _files(program: str, arguments: list[str]) -> Iterator[str]:
    name = posixpath.basename(program)
    if name in TASK_FILES:
        folder = _value(arguments, "-C", "--directory", "--prefix", "--cwd") or ""
        named = _value(arguments, "-f", "--file", "--justfile")
        yield from (posixpath.join(folder, file) for file in ([named] if named else TASK_FILES[name]))
    elif name in _SHELLS:
        yield from [word for word in arguments if word[:1] != "-" and word not in ("pipefail", "errexit", "<")][:1]
    elif name in _INTERPRETERS or name.rstrip("0123456789.") == "python":
        if name.startswith("python") and "." in (module := _value(arguments[:3], "-m") or ""):
            yield from (module.replace(".", "/") + ending for ending in (".py", "/__main__.py"))
        elif {"-m", "-c", "--eval", "--test", "test"}.isdisjoint(arguments[:2]):
            yield from [word for word in arguments if word[:1] != "-" and ("/" in word or "." in word)][:1]
    elif "/" in program or program.endswith(".py"):
        yield program


def _is_leading(word: str) -> bool:
    return word in _LEADING or "=" in word or word[:1] == "-" or word[:1].isdigit()


def _value(arguments: list[str], *flags: str) -> str | None:
    return next((value for flag, value in pairwise(arguments) if flag in flags), None)
