"""File names and command output stay text: nothing in them may drive a terminal or a CI runner."""

import re

_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_TERMINAL_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def plain(text: str) -> str:
    """One line. GitHub and Azure runners obey `##[` and `##vso[` anywhere in a line, and `::` at its start."""
    if not text.isprintable():
        text = re.sub(_UNSAFE, _spelt, text)
    if "##" in text:
        text = re.sub(r"##(vso)?\[", r"##\1\\[", text)
    return text.replace("::", "\\::", 1) if text.lstrip().startswith("::") else text


def plain_lines(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def output_lines(output: str) -> list[str]:
    """What a command printed, without colours, and with each line as its last carriage return left it."""
    lines = re.sub(_TERMINAL_SEQUENCE, "", output).rstrip().split("\n") if output.strip() else []
    return [plain(line.rstrip().rpartition("\r")[2].expandtabs(4)) for line in lines]


def _spelt(found: re.Match[str]) -> str:
    point = ord(found[0])
    if 0xDC80 <= point <= 0xDCFF:
        point -= 0xDC00  # a byte of a name that is not UTF-8
    return _NAMED.get(found[0]) or (f"\\x{point:02x}" if point < 0x100 else f"\\u{point:04x}")
