"""What the verdict would call an edit. That depends on the start, not on what is on disk now."""

import os

from vibelang.repo.git import Repository, nul_ended


def possible_kinds(root: str, base: str, path: str, removes: bool, is_forbidden: bool) -> list[str]:
    """Empty for an edit that is no part of the change."""
    repo = Repository(root, inherit=False)
    if repo.ask("cat-file", "-e", f"{base}:{path}") is not None:
        return ["remove" if removes else "modify"]
    asked = repo.call(
        "check-ignore", "-z", "--stdin", stdin=nul_ended([f"./{path}"]), env={"GIT_LITERAL_PATHSPECS": None}
    )
    if asked.stdout:
        return ["remove" if removes else "modify"] if is_forbidden else []
    if removes:
        return []  # most likely a scratch file of the agent's own
    # The start may have held it uncommitted, or the agent has made it since.
    return ["add", "modify"] if os.path.lexists(repo.path(path)) else ["add"]
