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

    @classmethod
    def shape(cls, repo: Repository, *selection: str) -> "Graph":
        """Without the messages, which is quicker."""
        lines = repo.text("rev-list", "--date-order", "--parents", *selection, "--").splitlines()
        return cls([Commit(names[0], tuple(names[1:]), "") for names in map(str.split, lines)])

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

    def merged_by(self) -> dict[str, Commit]:
        """For each commit off the line of first parents, the merge on that line that brought it in."""
        line = list(self.commits[:1])
        while line and line[-1].parents and line[-1].parents[0] in self.age:
            line.append(self[line[-1].parents[0]])
        on_line = {commit.oid for commit in line}
        merges: dict[str, Commit] = {}
        for merge in reversed(line):
            edge = list(merge.parents[1:])
            while edge:
                if (oid := edge.pop()) in self.age and oid not in on_line and oid not in merges:
                    merges[oid] = merge
                    edge += self[oid].parents
        return merges
