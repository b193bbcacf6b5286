"""Quoted strings, read and written."""

import re

_ESCAPES = {'"': '"', "'": "'", "\\": "\\", "n": "\n", "t": "\t", "r": "\r"}


def unquote(raw: str, *, is_path: bool = False) -> str:
    """In a path or pattern `\\n`, `\\t` and `\\r` are no escapes, so that `src\\routes` means what it says."""
    if "\\" not in raw:
        return raw[1:-1]
    return re.sub(r"""\\(["'\\])""" if is_path else r"""\\(["'\\ntr])""", lambda found: _ESCAPES[found[1]], raw[1:-1])


def quote(text: str) -> str:
    """A string that reads back as `text`. A backslash is doubled only where it would start an escape."""
    escaped = re.sub(r"""\\(?=["'\\ntr\n\t\r]|\Z)""", r"\\\\", text)
    return '"' + escaped.replace('"', '\\"').replace("\n", "\\n").replace("\t", "\\t").replace("\r", "\\r") + '"'
