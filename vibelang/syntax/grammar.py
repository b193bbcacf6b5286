"""The Lark parser for `vibe.lark`. The build hook runs this file alone, so it imports nothing of ours."""

import os
import sys
from functools import cache
from zlib import crc32

# Lark imports `regex` if it can, though we do not ask it to use it. That would add a tenth to every command's time.
_is_hidden = sys.modules.setdefault("regex", None) is None  # type: ignore[arg-type]
try:
    import lark
    from lark import Token, Tree, UnexpectedToken
finally:
    if _is_hidden:
        del sys.modules["regex"]

__all__ = ["Token", "Tree", "UnexpectedToken", "grammar_text", "lark_parser", "save_tables"]
_FOLDER = os.path.dirname(os.path.abspath(__file__))


@cache
def grammar_text() -> str:
    with open(os.path.join(_FOLDER, "vibe.lark"), encoding="utf-8") as file:
        return file.read()


@cache
def lark_parser() -> lark.Lark:
    """Saved tables are code, so they are read only from the package's own folder."""
    if not os.path.exists(path := _tables_path()):
        return _analyse()
    with open(path, "rb") as file:
        return lark.Lark.load(file)


def save_tables() -> str:
    with open(path := _tables_path(), "wb") as file:
        _analyse().save(file)
    return path


def _tables_path() -> str:
    return os.path.join(_FOLDER, f"lark-{lark.__version__}-{crc32(grammar_text().encode()):08x}.tables")


def _analyse() -> lark.Lark:
    return lark.Lark(
        grammar_text(),
        parser="lalr",
        lexer="basic",
        start=["start", "aside"],
        keep_all_tokens=True,
        maybe_placeholders=False,
    )
