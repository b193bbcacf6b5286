"""What a manifest declares. Each ecosystem has a module here, with `read(path, text)` and `key(name)`."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any, Protocol, cast

from msgspec import Struct, field

from vibelang.model.constraints import Ecosystem


class Dependency(Struct, frozen=True):
    name: str
    source: str = ""
    """Another package or an address. It is empty for the registry's package of that name."""
    folder: str | None = None
    """Where it lies, as seen from the manifest, if it is not downloaded."""


class Manifest(Struct):
    dependencies: list[Dependency] = field(default_factory=list)
    provides: str | None = None
    """The name of the package that it describes."""
    registries: list[str] = field(default_factory=list)
    """Addresses where any name may be looked up."""
    spells_out_registry: bool = False
    """Whether the format has even the usual registry named, as the first."""
    includes: list[str] = field(default_factory=list)
    """Other files that list its dependencies."""
    members: list[str] = field(default_factory=list)
    """Patterns of the folders whose packages it takes in place of the registry's."""


class Reader(Protocol):
    def read(self, path: str, text: str) -> Manifest:
        """Raises ValueError, which says why it does not parse."""

    def key(self, name: str) -> str:
        """What all spellings of a name have in common."""


def reader_for(ecosystem: Ecosystem) -> Reader:
    return cast(Reader, import_module(f"{__name__}.{ecosystem}"))


def table(document: object, *keys: str) -> dict[str, Any]:
    """The table at `keys`, which may be missing."""
    for key in keys:
        document = table(document).get(key) or {}
        if not isinstance(document, dict):
            raise ValueError(f"`{key}` is not a table of names")
    if not isinstance(document, dict):
        raise ValueError("a table of names is expected")
    return document


def each(value: object) -> list[Any]:
    """For a setting that takes one value or a list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def strings(value: object) -> Iterator[str]:
    return (item for item in each(value) if isinstance(item, str))


def address(url: object) -> str:
    """A repository or a download, without what only picks a protocol, a user or a version."""
    place = re.sub(r"^(?:[\w+]+://)?(?:[^/@]*@)?", "", str(url).strip())
    place = re.split(r"[#?]|(?<!/)@", place)[0].rstrip("/").removesuffix(".git")
    host, slash, rest = re.sub(r"^([^/:]+):(?!\d+(?:/|$))", r"\1/", place).partition("/")
    return host.lower() + slash + re.sub(r"(?<![\d.])\d+(?:\.\d+)+", "*", rest)
