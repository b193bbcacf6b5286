"""What `vibe status` remembers between calls: parsing every Vibefile and reading all history are its slow parts."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct, field

from vibelang._version import __version__
from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository
from vibelang.store.documents import load_document, save_document


class Declared(Struct, frozen=True, array_like=True):
    slug: str
    title: str
    digest: str
    """Empty if the file has errors."""
    irreversible: tuple[str, ...] = ()


class _Memory(Struct):
    version: str = __version__
    files: dict[str, tuple[str, tuple[Declared, ...]]] = field(default_factory=dict)
    """By path: what `stat` said of the file, and its changes."""
    tip: str = ""
    landed: tuple[str, ...] = ()


class StatusCache:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._memory = _Memory()
        with suppress(VibeError):
            found = load_document(repo, "cache", "status", _Memory)
            self._memory = found if found and found.version == __version__ else _Memory()
        self._is_newer = False

    def declared(self, paths: Iterable[str]) -> dict[str, tuple[Declared, ...]]:
        known, files = self._memory.files, {}
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                info = os.stat(self._repo.path(path))
                signature = f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
                is_known = path in known and known[path][0] == signature
                files[path] = known[path] if is_known else (signature, self._compile(path))
        self._is_newer |= files != known
        self._memory.files = files
        return {path: changes for path, (_, changes) in files.items()}

    def landed(self, tip: str) -> set[str]:
        if tip != self._memory.tip:
            from vibelang.history.log import landed_changes

            landed = tuple(each.slug for each in landed_changes(self._repo, tip) if not each.removed)
            self._memory.tip, self._memory.landed, self._is_newer = tip, landed, True
        return set(self._memory.landed)

    def save(self) -> None:
        if self._is_newer:
            with suppress(OSError):
                save_document(self._repo, "cache", "status", self._memory)

    def _compile(self, path: str) -> tuple[Declared, ...]:
        from vibelang.compiler.vibefile import compile_bytes
        from vibelang.rules.files import read_rule

        file = compile_bytes(path, read_rule(self._repo.path(path)))
        if file.errors:
            name = os.path.basename(path)
            return tuple(Declared(each.slug, each.plan.title, "") for each in file.changes) or (
                Declared(name, name, ""),
            )
        return tuple(
            Declared(c.slug, c.plan.title, c.digest, tuple(i.label for i in c.plan.acceptance if i.is_irreversible))
            for c in file.changes
        )
