"""Which commit last wrote the lines of a file."""

import os
import re
from typing import NamedTuple

from vibelang.repo.git import Repository


class Origin(NamedTuple):
    commit: str | None
    """None for lines that are not committed."""
    path: str
    """The name that the file had then."""
    lines: int


def blame(repo: Repository, path: str, lines: tuple[int, int] | None) -> list[Origin]:
    """Of the file on disk. The newest commit comes first."""
    span = ["-L", f"{lines[0]},{lines[1]}"] if lines else []
    output = repo.run("-c", "core.quotePath=false", "blame", "--incremental", "--no-textconv", *span, "--", path)
    entry = r"(?ms)^([0-9a-f]{40,64}) \d+ \d+ (\d+)\n.*?^filename ([^\n]*)\n"
    counts: dict[tuple[str, str], int] = {}
    for oid, count, name in re.findall(entry, os.fsdecode(output)):
        key = oid, path if name.startswith('"') else name
        counts[key] = counts.get(key, 0) + int(count)
    return [Origin(oid if oid.strip("0") else None, name, count) for (oid, name), count in counts.items()]
