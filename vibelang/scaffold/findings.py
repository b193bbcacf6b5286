"""What recognition reads, and what it finds."""

import json
import os
import tomllib
from collections.abc import Callable
from typing import Any

from msgspec import Struct

_LONGEST_FILE = 2**20


class Project(Struct, frozen=True):
    kinds: tuple[str, ...]
    test: str | None
    """None where the project names no way to test it."""
    setup: str | None
    allow: tuple[str, ...]
    forbid: tuple[str, ...]


class Folder:
    """A project's root. A file that cannot be read or parsed counts as empty: it must not stop `vibe init`."""

    def __init__(self, root: str) -> None:
        self.root = root

    def has(self, *names: str) -> bool:
        return bool(self.existing(*names))

    def existing(self, *names: str) -> tuple[str, ...]:
        return tuple(name for name in names if os.path.exists(os.path.join(self.root, name)))

    def trees(self, *names: str) -> tuple[str, ...]:
        return tuple(f"{name}/**" for name in names if os.path.isdir(os.path.join(self.root, name)))

    def text(self, name: str) -> str:
        path = os.path.join(self.root, name)
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return ""
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LONGEST_FILE)

    def toml(self, name: str, *keys: str) -> dict[str, Any]:
        return self._table(tomllib.loads, name, keys)

    def json(self, name: str, *keys: str) -> dict[str, Any]:
        return self._table(json.loads, name, keys)

    def _table(self, parse: Callable[[str], Any], name: str, keys: tuple[str, ...]) -> dict[str, Any]:
        try:
            table = parse(self.text(name))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            table = table.get(key) if isinstance(table, dict) else None
        return table if isinstance(table, dict) else {}
