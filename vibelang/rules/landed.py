"""Whether a contract has landed on the target, which makes it history."""

from collections.abc import Iterable

from vibelang.model.plan import Contract
from vibelang.patterns import PatternSet
from vibelang.repo.commits import Commit, adding_commit, read_commits
from vibelang.repo.git import Repository
from vibelang.repo.objects import diff_trees, list_tree, read_objects
from vibelang.repo.refs import head_commit
from vibelang.rules.files import declared_slugs
from vibelang.rules.trailers import CHANGE, is_verified, named_slugs
from vibelang.store.layout import CHANGES, is_contract_path, is_rule_path


def vibefiles_at(repo: Repository, commit: str) -> dict[str, bytes]:
    entries = {path: entry for path, entry in list_tree(repo, commit, CHANGES).items() if is_contract_path(path)}
    contents = read_objects(repo, [entry.oid for entry in entries.values()])
    return {path: content or b"" for path, content in zip(entries, contents, strict=True)}


def landed_at_head(repo: Repository, slugs: set[str], policy: Contract | None) -> set[str]:
    head = head_commit(repo)
    landings = Landings(repo, head, policy)
    homes = {path: slugs.intersection(declared_slugs(data)) for path, data in vibefiles_at(repo, head).items()}
    return {slug for path, wanted in homes.items() if wanted for slug in landings.landed(path, wanted)}


class Landings:
    def __init__(self, repo: Repository, target: str, policy: Contract | None) -> None:
        self._repo = repo
        self._target = target
        self._exempt = PatternSet(policy.plan.scope.allow if policy else ())

    def landed(self, path: str, slugs: Iterable[str]) -> set[str]:
        """Those of the file's changes that have landed."""
        adding = adding_commit(self._repo, self._target, path)
        if adding is None:
            return set()
        wanted = set(slugs)
        landed: set[str] = set()
        since = (self._target, *(f"^{parent}" for parent in adding.parents))
        for commit in read_commits(self._repo, "--regexp-ignore-case", "--fixed-strings", f"--grep={CHANGE}:", *since):
            if (named := wanted.intersection(named_slugs(commit.message)) - landed) and self._does_work(commit):
                landed |= named
        if wanted - landed and adding.parents and not named_slugs(adding.message) and self._does_work(adding):
            # A change that was written into the file later did not land with it.
            (first_version,) = read_objects(self._repo, [f"{adding.oid}:{path}"])
            landed |= wanted.intersection(declared_slugs(first_version or b""))
        return landed

    def is_work(self, paths: Iterable[str]) -> bool:
        """Whether any of the paths is code that is not exempt."""
        return any(not is_rule_path(path) and path not in self._exempt for path in paths)

    def _does_work(self, commit: Commit) -> bool:
        parent = commit.parents[0] if commit.parents else self._repo.empty_tree
        return is_verified(commit.message) or self.is_work(diff_trees(self._repo, parent, commit.oid))
