"""What people write for a heading, a list or a checkbox, spelt as Markdown wants it. Line numbers stay."""

import re
from collections.abc import Iterator

MARK = r"\[[^\]\w\n]{0,2}[a-zX]?[^\]\w\n]?\]"
_SPELLINGS = (
    (r"(?s)\A---\n\s*\w+:.*?\n---\n", lambda found: "\n" * found[0].count("\n")),
    (r"(?m)^(#{2,6})(?=[^\W\d])", r"\1 "),
    (r"(?m)^([ \t]*)[•◦▪‣●·–—] *", r"\1- "),
    (r"(?m)^([ \t]*)(?:[-*+] *)?[☐⬜□]\ufe0f? *", r"\1- [ ] "),
    (r"(?m)^([ \t]*)(?:[-*+] *)?[☑☒]\ufe0f? *", r"\1- [x] "),
    (rf"(?m)^([ \t]*)[-*+]?(?={MARK} )", r"\1- "),
)


def respelt(text: str) -> str:
    text = text.replace("\u00a0", " ")
    for spelling, usual in _SPELLINGS:
        text = re.sub(spelling, usual, text)
    return "\n".join(_nested(text.split("\n")))


def _nested(lines: list[str]) -> Iterator[str]:
    """An item that is indented more than another is beneath it. Markdown asks for just the right number of spaces."""
    above: list[tuple[int, int]] = []  # of each open item: its indent as written, and where its text starts now
    shift, is_fenced = 0, False
    for line in lines:
        text = line.lstrip(" \t")
        indent = len(line[: len(line) - len(text)].expandtabs(4))
        is_fenced ^= bool(re.fullmatch(r"(```+|~~~+)[^`]*", text))
        if not is_fenced and (bullet := re.match(r"(?:[-*+]|\d{1,9}[.)])[ \t]+(?=\S)", text)):
            while above and indent < above[-1][0] + 2:
                above.pop()
            start, marker = above[-1][1] if above else 0, f"{bullet[0].strip()} "
            above.append((indent, start + len(marker)))
            shift, text = start - indent, marker + text[bullet.end() :]
        elif text and not indent:
            above, shift = [], 0
        yield " " * (indent + shift) + text
