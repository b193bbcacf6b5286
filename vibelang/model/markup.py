"""Markdown code that holds any text as it is."""

import re


def code(text: str) -> str:
    fence = _fence(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def code_block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}\n{text.rstrip()}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
