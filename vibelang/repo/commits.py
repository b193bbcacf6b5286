"""Reading history."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository, records
from vibelang.repo.remote import Deepener, cut_off, shallow_boundary

RAW = ("--raw", "-z", "--root", "--no-renames", "--no-abbrev", "--no-relative", "--ignore-submodules=none")


class Commit(NamedTuple):
    oid: str
    parents: tuple[str, ...]
    message: str


class Touch(NamedTuple):
    """What one commit did to one file."""

    commit: str
    path: str
    status: str
    """Git's letter: `A` for added, `D` for deleted, and others for edits."""
    blob: str


def read_commits(repo: Repository, *selection: str, paths: tuple[str, ...] = ()) -> list[Commit]:
    """`selection` is as for `git log`."""
    output = repo.run("log", "-z", "--no-patch", "--no-notes", "--format=%H %P%n%B", *selection, "--", *paths)
    commits = []
    for record in records(output):
        names, _, message = record.partition("\n")
        oid, *parents = names.split()
        commits.append(Commit(oid, tuple(parents), message))
    return commits


def commits_between(repo: Repository, start: str, head: str) -> list[Commit]:
    """Either may be the empty tree."""
    if head in (start, repo.empty_tree):
        return []
    return read_commits(repo, head, *([] if start == repo.empty_tree else [f"^{start}"]))


def touches(repo: Repository, commits: Iterable[Commit], *paths: str) -> Iterator[Touch]:
    """What the commits changed, each against its first parent."""
    pairs = "".join(f"{' '.join((commit.oid, *commit.parents[:1]))}\n" for commit in commits)
    return read_touches(
        repo.run("diff-tree", "--stdin", "-r", *RAW, "--", *paths, stdin=pairs.encode()) if pairs else b""
    )


def read_touches(output: bytes) -> Iterator[Touch]:
    """From git's `RAW` output, where each commit's name comes before its files."""
    fields = iter(records(output))
    commit = ""
    for field in fields:
        if field.lstrip("\n").startswith(":"):
            *_, blob, status = field.split()  # a merge has a letter for each parent
            yield Touch(commit, next(fields), status[0] if len(set(status)) == 1 else "M", blob)
        elif field.strip():
            commit = field.strip()


def merge_base(repo: Repository, target: str, head: str, name: str) -> str:
    """A shallow clone is deepened until no missing commit could give a better answer."""
    if target == head:
        return head
    deepener = Deepener(repo)
    while True:
        found = repo.ask("merge-base", target, head)
        if is_whole(repo, target, head, *([f"^{found}"] if found else [])):
            break
        deepener.deepen(f"to find where HEAD left {name}")
    if not found:
        raise VibeError(f"HEAD and {name} have no commit in common", "Name the right target with `--base REF`.")
    return found


def is_whole(repo: Repository, *selection: str) -> bool:
    """Whether the clone has all the commits of a range."""
    return not (shallow_boundary(repo) and cut_off(repo, set(repo.text("rev-list", *selection, "--").split())))


def complete(repo: Repository, *selection: str, purpose: str) -> None:
    deepener = Deepener(repo)
    while not is_whole(repo, *selection):
        deepener.deepen(purpose)


def adding_commit(repo: Repository, target: str, path: str) -> Commit | None:
    """The commit of the target that last added the file. A merge counts only if no parent had it."""
    wanted = ("-1", "--root", "--no-renames", "--diff-filter=A", target)
    deepener = Deepener(repo)
    while True:
        found = read_commits(repo, *wanted, paths=(path,)) or read_commits(repo, "-c", *wanted, paths=(path,))
        if not found or not cut_off(repo, {found[0].oid}):
            return found[0] if found else None
        deepener.deepen(f"to tell whether {path} has landed")
