"""Files that git calls clean, yet a checkout would not write as they are."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress

from vibelang.model.change import Entry
from vibelang.repo.git import Repository, nul_ended, records

_UNCONVERTED = ":(exclude,attr:!text !eol !crlf !ident !filter !working-tree-encoding)"
_REPRODUCIBLE = ":(exclude,attr:filter=lfs)"


def converted_files(repo: Repository, settings: Mapping[str, str]) -> dict[str, Entry]:
    """Those with converted line ends, or a filter's work: one may strip a notebook's output as git reads it.

    They are known by their size. `settings` are as from `core_settings`.
    """
    is_everywhere = settings.get("core.autocrlf", "false").lower() not in ("false", "no", "off", "0")
    chosen = (".", _REPRODUCIBLE, *([] if is_everywhere else [_UNCONVERTED]))
    listed = records(repo.run("ls-files", "-sz", "--", *chosen, env={"GIT_LITERAL_PATHSPECS": None}))
    entries = {line.split("\t", 1)[1]: Entry(*line.split(" ", 2)[:2]) for line in listed if line.startswith("100")}
    if not entries:
        return {}
    asked = nul_ended(entry.oid for entry in entries.values())
    sizes = repo.text("cat-file", "--batch-check=%(objectsize)", "--buffer", "-z", stdin=asked).split("\n")
    return {
        path: entries[path]
        for path, size in zip(entries, sizes, strict=True)
        if _size(repo.path(path)) not in (None, size)
    }


def _size(path: str) -> str | None:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return str(info.st_size) if stat.S_ISREG(info.st_mode) else None


def unusual_permissions(repo: Repository) -> dict[str, int]:
    """The tracked files that a checkout would not give their permissions, such as one that only its owner may read."""
    found = {}
    for path in records(repo.run("ls-files", "-z")):
        with suppress(OSError):
            if stat.S_ISREG(mode := os.lstat(f"{repo.root}/{path}").st_mode) and stat.S_IMODE(mode) not in (
                0o644,
                0o755,
            ):
                found[path] = stat.S_IMODE(mode)
    return found
