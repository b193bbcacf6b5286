"""Reading history."""

from typing import NamedTuple

from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository, records
from vibelang.repo.remote import Deepener, shallow_boundary


class Commit(NamedTuple):
    oid: str
    parents: tuple[str, ...]
    message: str


def read_commits(repo: Repository, *selection: str, paths: tuple[str, ...] = ()) -> list[Commit]:
    """`selection` is as for `git log`."""
    commits = []
    for record in records(repo.run("log", "-z", "--no-patch", "--format=%H %P%n%B", *selection, "--", *paths)):
        names, _, message = record.partition("\n")
        oid, *parents = names.split()
        commits.append(Commit(oid, tuple(parents), message))
    return commits


def commits_between(repo: Repository, start: str, head: str) -> list[Commit]:
    """Either may be the empty tree."""
    if head in (start, repo.empty_tree):
        return []
    return read_commits(repo, head, *([] if start == repo.empty_tree else [f"^{start}"]))


def merge_base(repo: Repository, target: str, head: str, name: str) -> str:
    """A shallow clone is deepened until no missing commit could give a better answer."""
    if target == head:
        return head
    deepener = Deepener(repo)
    while True:
        found = repo.ask("merge-base", target, head)
        boundary = shallow_boundary(repo)
        if boundary:
            boundary &= set(repo.text("rev-list", target, head, *([f"^{found}"] if found else [])).split())
        if found and not boundary:
            return found
        if not boundary:
            raise VibeError(f"HEAD and {name} have no commit in common", "Name the right target with `--base REF`.")
        deepener.deepen(f"to find where HEAD left {name}")


def adding_commit(repo: Repository, target: str, path: str) -> Commit | None:
    """The commit of the target that last added the file."""
    deepener = Deepener(repo)
    while True:
        found = read_commits(repo, "-1", "--root", "--no-renames", "--diff-filter=A", target, paths=(path,))
        if not found or found[0].oid not in shallow_boundary(repo):
            return found[0] if found else None
        if not repo.run("cat-file", "commit", found[0].oid).split(b"\n")[1].startswith(b"parent "):
            return found[0]
        deepener.deepen(f"to tell whether {path} has landed")
