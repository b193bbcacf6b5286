"""What differs between two states of a repository."""

from typing import NamedTuple

from msgspec import Struct

from vibelang.model.plan import ChangeKind

SYMLINK = "120000"
SUBMODULE = "160000"
PRIVATE = "private:"


class Entry(NamedTuple):
    """What a tree holds at one path."""

    mode: str
    oid: str
    """Git's object name. It starts with `private:` for a file that is kept out of git (an ignored or a huge one).
    For a submodule it is the commit, then `+` and a digest of any uncommitted work."""

    @property
    def is_blob(self) -> bool:
        """Whether git holds the content."""
        return self.mode != SUBMODULE and not self.oid.startswith(PRIVATE)


class FileChange(Struct, frozen=True, gc=False):
    path: str
    before: Entry | None
    after: Entry | None
    """What the working tree holds or, if that is as at the start, what the index or HEAD holds instead."""
    kinds: tuple[ChangeKind, ...]
    """More than one where the working tree, the index and HEAD disagree. The first goes with `after`."""
    as_folder: bool = False
    """A submodule, or a link or file in a folder's place: it stands for all that is beneath it."""
    inner: tuple[str, ...] = ()
    """For a submodule, the uncommitted paths in it that changed."""

    @property
    def verb(self) -> str:
        return {"add": "added", "modify": "modified", "remove": "removed"}[self.kinds[0]]
