"""A manifest's Success Metrics become acceptance items."""

import re
from collections.abc import Iterable, Iterator

from vibelang.diagnostics import VibeError
from vibelang.drafting.outline import Block, code_spans, unmarked
from vibelang.model.acceptance import AnyItem, Run, Test

_COMMAND_HEADERS = (r"command|\bcmd\b", r"verif|valid|\bhow\b|\brun\b|method", r"check|measure|test")
_NO_COMMAND = r"(?i)\W*|n/?a|none|tbd|todo|\(?(?:manual(?:ly)?|by hand|human)\)?"
_BY_HAND = r"(?i)\(?(?:manual|by hand|human)"
_BOOKKEEPING = r"(?i)^(?:status|current(?: \w+)?|#|no\.?|id)$"
_SUCCESS = r"(?i)\W*+(?:(?:all|tests?|pass\w*|green|ok|clean|succe\w+|exits?(?: code| status)? 0|100 ?%(?= pass))\W*)*+"


def acceptance_of(blocks: Iterable[Block], file: str) -> Iterator[AnyItem]:
    for block in (inner for outer in blocks for inner in outer.walk() if inner.text):
        if block.kind == "row":
            yield from _row(block, file)
        elif block.kind == "code":
            script = re.sub(r"(?m)^\$ ", "", block.text)
            yield Run(f"set -e\n{script}" if "\n" in script else script)
        elif block.kind == "text" and re.search(r"^\||\| *:?--", block.text):
            hint = "Put a line such as `|---|---|` under the header, with as many columns."
            raise VibeError(f"{file}:{block.line}: this table cannot be read", hint)
        elif block.kind != "heading" and not unmarked(block.text).endswith(":"):
            yield from _listed(block.text)


def _row(row: Block, file: str) -> Iterator[AnyItem]:
    """A command's exit status says nothing of a target such as `≥ 90%`, so that is left to a person."""
    written = len(re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", row.text)))
    if written > len(row.cells) or any(cell.count("`") % 2 and not code_spans(cell) for _, cell in row.cells):
        message = f"{file}:{row.line}: a `|` or a backtick splits this row of the table in the wrong place"
        raise VibeError(message, "Write a pipe in a command as `\\|`, and close each backtick.")
    column = _command_column(row.cells)
    commands = [] if column is None else _commands(*row.cells[column])
    yield from (Run(command.removeprefix("$ ")) for command in commands)
    is_spent = column is not None and bool(commands or re.fullmatch(_NO_COMMAND, row.cells[column][1]))
    said = [
        cell
        for number, (header, cell) in enumerate(row.cells)
        if re.search(r"\w", cell) and not (is_spent and number == column) and not re.search(_BOOKKEEPING, header)
    ]
    if said and not (commands and all(re.fullmatch(_SUCCESS, unmarked(target)) for target in said[1:])):
        yield Test(": ".join(said))


def _command_column(cells: tuple[tuple[str, str], ...]) -> int | None:
    """By its header; else the last whose cell is all code."""
    for words in _COMMAND_HEADERS:
        for number, (header, cell) in reversed(list(enumerate(cells))):
            if re.search(words, header, re.IGNORECASE) and (words == _COMMAND_HEADERS[0] or "`" in cell):
                return number
    for number, (header, cell) in reversed(list(enumerate(cells))[1:]):
        if re.fullmatch(r"`[a-zA-Z.][^`]*`", cell) and not re.search(r"(?i)target|goal|expect|value|status", header):
            return number
    return None


def _commands(header: str, cell: str) -> list[str]:
    if re.fullmatch(_NO_COMMAND, unmarked(cell)) or re.match(_BY_HAND, unmarked(cell)):
        return []
    spans = code_spans(cell)
    between = re.sub(r"(`+).+?\1", " ", cell)
    if spans and re.fullmatch(r"(?i)(?:<br ?/?>|\W|and|then|run|passes|exits 0)*+", between):
        return spans
    # Among other words, code may be a file or an address. Without backticks, only the header tells.
    return [cell] if not spans and re.search(_COMMAND_HEADERS[0], header, re.IGNORECASE) else []


def _listed(text: str) -> Iterator[AnyItem]:
    found = re.fullmatch(r"(?:([^`]*)(?::\**| [–—-]) +)?`([^`]+)`\.?", text)
    if found:
        yield Run(found[2].strip())
    if not found or re.search(r"\d", found[1] or ""):
        yield Test(found[1] if found else text)
