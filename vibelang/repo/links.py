"""Reading a committed file by a path that may lead through symlinks."""

from vibelang.repo.git import Repository, nul_ended


def read_through_links(repo: Repository, tree: str, path: str) -> bytes | None:
    """None where the path leads to no file inside the tree."""
    answer = repo.run(
        "cat-file", "--batch=%(objecttype)", "--follow-symlinks", "-z", stdin=nul_ended([f"{tree}:{path}"])
    )
    kind, _, content = answer.partition(b"\n")
    return content[:-1] if kind == b"blob" else None
