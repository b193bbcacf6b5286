"""Files that only checks have written, remembered by path and content."""

from collections.abc import Mapping

from vibelang.model.change import Entry
from vibelang.repo.git import Repository
from vibelang.repo.state import State
from vibelang.store.documents import load_document, save_document

# A rollback brings back an older version, which is litter still.
_VERSIONS = 16


class Litter:
    def __init__(self, repo: Repository, name: str = "untracked") -> None:
        self._repo, self._name = repo, name
        self._known = load_document(repo, "litter", name, dict[str, list[str]]) or {}

    def holds(self, path: str, entry: Entry | None) -> bool:
        """None stands for a watched, ignored file that a check removed."""
        return _mark(entry) in self._known.get(path, ())

    def within(self, state: State) -> set[str]:
        known = (path for path in self._known if path in state.paths)
        return {path for path in known if state.paths[path].is_untracked and self.holds(path, state.paths[path].work)}

    def remember(self, files: Mapping[str, Entry | None]) -> None:
        new = {path: entry for path, entry in files.items() if not self.holds(path, entry)}
        for path, entry in new.items():
            self._known[path] = [*self._known.get(path, [])[1 - _VERSIONS :], _mark(entry)]
        if new:
            save_document(self._repo, "litter", self._name, self._known)


def _mark(entry: Entry | None) -> str:
    return " ".join(entry) if entry else "absent"
