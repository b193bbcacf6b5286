"""Where a test runner's configuration has it look for tests. Paths are as seen from the configuration."""

import posixpath
import re
import tomllib
from fnmatch import fnmatchcase

from msgspec import Struct

from vibelang.ecosystems import name_of
from vibelang.ecosystems.exclusions import pytest_options, words_of
from vibelang.ecosystems.manifests import each, table


class Pytest(Struct, frozen=True):
    roots: tuple[str, ...] = (".",)
    names: tuple[str, ...] = ("test_*.py", "*_test.py")

    def takes(self, path: str) -> bool:
        return path.endswith(".py") and not self.setting_against(path)

    def setting_against(self, path: str) -> str:
        if not any(root == "." or fnmatchcase(f"{path}/", f"{root}/*") for root in self.roots):
            return "testpaths"
        return "" if any(fnmatchcase(f"/{path}", f"*/{name}") for name in self.names) else "python_files"


class Cargo(Struct, frozen=True):
    listed: frozenset[str] | None = None
    """None unless discovery is turned off."""

    def takes(self, path: str) -> bool:
        return bool(re.fullmatch(r"tests/[^/]+(?:/main)?\.rs", path)) and (self.listed is None or path in self.listed)

    def setting_against(self, path: str) -> str:
        return "autotests"


def selection(path: str, text: str) -> Pytest | Cargo | None:
    """Raises ValueError if the file does not parse."""
    if name_of(path) == "Cargo.toml":
        document = tomllib.loads(text)
        listed = (
            posixpath.normpath(str(target.get("path", f"tests/{target.get('name')}{ending}")))
            for target in map(table, each(document.get("test")))
            for ending in (".rs", "/main.rs")
        )
        return Cargo(frozenset(listed) if table(document, "package").get("autotests") is False else None)
    if not (options := pytest_options(path, text)):
        return None
    roots, usual = map(posixpath.normpath, words_of(options.get("testpaths"))), Pytest()
    return Pytest(tuple(roots) or usual.roots, tuple(words_of(options.get("python_files"))) or usual.names)
