"""The lines of a commit message that speak of contracts."""

import re
from unicodedata import normalize

CHANGE = "Vibe-Change"
VERIFIED = "Vibe-Verified"
# Squash merges move a line, indent it or make it an item of a list, and add a number to one that was a subject.
_START = r"(?im)^[ \t*>-]*"
_NAMES = rf"{_START}{CHANGE}:[ \t]*([^\s,]+(?:[ \t]*,[ \t]*[^\s,]+)*)(?: \([#!]\d+\))?[ \t\r]*$"
_SCISSORS = r"(?m)^\S+ -{24} >8 -{24}\r?$"


def named_slugs(message: str) -> list[str]:
    names = (name.strip() for line in re.findall(_NAMES, message) for name in line.split(","))
    return list(dict.fromkeys(normalize("NFC", name.lower()) for name in names))


def is_verified(message: str) -> bool:
    return re.search(rf"{_START}{VERIFIED}:", message) is not None


def written_message(data: bytes) -> str:
    """The message in the file that git gives a `commit-msg` hook. `git commit --verbose` puts a diff below it."""
    return re.split(_SCISSORS, data.decode("utf-8-sig", errors="replace"), maxsplit=1)[0]
