"""Whether a contract has landed on the target, which makes it history."""

from collections.abc import Iterable

from vibelang.model.plan import Contract
from vibelang.patterns import PatternSet
from vibelang.repo.commits import Commit, adding_commit, complete, read_commits, touches
from vibelang.repo.git import Repository
from vibelang.repo.objects import read_objects
from vibelang.repo.refs import head_commit
from vibelang.rules.catalogue import homes_of, vibefiles_at
from vibelang.rules.files import declared_slugs
from vibelang.rules.trailers import CHANGE, is_verified, named_slugs
from vibelang.store.layout import is_rule_path

NAMING = ("--regexp-ignore-case", "--fixed-strings", f"--grep={CHANGE}:")


def landed_at_head(repo: Repository, slugs: set[str], policy: Contract | None) -> set[str]:
    """For a few slugs. `history.landed_changes` answers for all at once."""
    head = head_commit(repo)
    landings = Landings(repo, head, policy)
    homes = homes_of(vibefiles_at(repo, head), slugs)
    return {slug for slug, paths in homes.items() if any(landings.landed(path, [slug]) for path in paths)}


def doing_work(repo: Repository, commits: Iterable[Commit], policy: Contract | None) -> set[str]:
    """The commits that can land a contract: they say that they were verified, or change code that is not exempt."""
    by_name = {commit.oid: commit for commit in commits}
    verified = {oid for oid, commit in by_name.items() if is_verified(commit.message)}
    exempt = PatternSet(policy.plan.scope.allow if policy else ())
    changed = touches(repo, (commit for oid, commit in by_name.items() if oid not in verified))
    return verified | {each.commit for each in changed if not is_rule_path(each.path) and each.path not in exempt}


def speaks_for_its_files(commit: Commit) -> bool:
    """Whether the work of a commit is that of the contracts that it adds."""
    return bool(commit.parents) and not named_slugs(commit.message)


class Landings:
    """It reads only the history since a file was added."""

    def __init__(self, repo: Repository, target: str, policy: Contract | None) -> None:
        self._repo, self._target, self._policy = repo, target, policy
        self._histories: dict[str, tuple[Commit | None, list[Commit]]] = {}

    def landed(self, path: str, slugs: Iterable[str]) -> set[str]:
        """Those of the file's changes that have landed."""
        if path not in self._histories:
            self._histories[path] = self._history(path)
        adding, naming = self._histories[path]
        wanted = set(slugs)
        claims = {commit: names for commit in naming if (names := wanted.intersection(named_slugs(commit.message)))}
        brings = [adding] if adding and speaks_for_its_files(adding) else []
        working = doing_work(self._repo, [*claims, *brings], self._policy)
        landed = {slug for commit, names in claims.items() if commit.oid in working for slug in names}
        if brings and brings[0].oid in working:
            # A change that was written into the file later did not land with it.
            (first_version,) = read_objects(self._repo, [f"{brings[0].oid}:{path}"])
            landed |= wanted.intersection(declared_slugs(first_version or b""))
        return landed

    def _history(self, path: str) -> tuple[Commit | None, list[Commit]]:
        adding = adding_commit(self._repo, self._target, path)
        since = (self._target, *(f"^{parent}" for parent in (adding.parents if adding else ())))
        complete(self._repo, *since, purpose=f"to tell whether {path} has landed")
        return adding, read_commits(self._repo, *NAMING, *since)
