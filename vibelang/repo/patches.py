"""Two trees as a unified diff, in one call to git."""

from vibelang.repo.git import Repository


def patch_between(repo: Repository, old: str, new: str) -> str:
    """A file that is binary or over a megabyte is only named."""
    settings = ("-c", "core.quotePath=false", "-c", "core.bigFileThreshold=1m")
    return repo.run(*settings, "diff-tree", "-r", "--patch", "--find-renames", old, new).decode(errors="replace")
