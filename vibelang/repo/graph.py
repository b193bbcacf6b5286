"""A stretch of history in memory, for questions that would each cost a call to git."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vibelang.repo.commits import Commit, read_commits
from vibelang.repo.git import Repository, records


class Details(NamedTuple):
    oid: str
    date: str
    """When it was committed, in ISO 8601."""
    author: str
    email: str
    subject: str


def details_of(repo: Repository, oids: Iterable[str]) -> dict[str, Details]:
    if not (names := "".join(f"{oid}\n" for oid in oids)):
        return {}
    flags = ("-z", "--no-walk=unsorted", "--no-patch", "--no-notes", "--stdin", "--format=%H%n%cI%n%an%n%ae%n%s")
    found = (Details(*record.split("\n", 4)) for record in records(repo.run("log", *flags, "--", stdin=names.encode())))
    return {each.oid: each for each in found}


class Graph:
    """`commits` come newest first, and none before its children."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self.commits = commits
        self.age = {commit.oid: age for age, commit in enumerate(commits)}

    @classmethod
    def read(cls, repo: Repository, *selection: str) -> "Graph":
        return cls(read_commits(repo, "--date-order", *selection))

    def __getitem__(self, oid: str) -> Commit:
        return self.commits[self.age[oid]]

    def comes_before(self, older: str, newer: str) -> bool:
        """Whether `older` is an ancestor of `newer`, and not that commit itself."""
        limit = self.age[older]
        seen, edge = set(), [newer] if self.age[newer] < limit else []
        while edge and older not in seen:
            parents = [
                oid for oid in self[edge.pop()].parents if oid not in seen and self.age.get(oid, limit + 1) <= limit
            ]
            seen.update(parents)
            edge += parents
        return older in seen


def merged_by(repo: Repository, tip: str, *excluded: str) -> dict[str, str]:
    """For each commit off the tip's line of first parents, the merge on that line that brought it in."""
    names = repo.text("rev-list", "--parents", tip, *(f"^{oid}" for oid in excluded), "--").splitlines()
    parents = {line[: len(tip)]: line[len(tip) + 1 :] for line in names}
    mainline: dict[str, str] = {}
    while tip in parents:
        mainline[tip], tip = parents[tip], parents[tip][: len(tip)]
    merges: dict[str, str] = {}
    for merge in reversed([oid for oid, own in mainline.items() if " " in own]):
        edge = mainline[merge].split()[1:]
        while edge:
            if (oid := edge.pop()) in parents and oid not in mainline and oid not in merges:
                merges[oid] = merge
                edge += parents[oid].split()
    return merges
