"""All that one verdict is about."""

from typing import Any

from msgspec import Struct, field

from vibelang.model.conversation import Conversation
from vibelang.model.progress import Progress
from vibelang.repo.git import Repository
from vibelang.rules.binding import Rulebook, Rules
from vibelang.verifier.observer import Observer


class Options(Struct, frozen=True, kw_only=True):
    """What a person asks for on the command line. None of it ever comes from a file or a commit."""

    scope_only: bool = False
    only: tuple[str, ...] = ()
    authorize: tuple[str, ...] = ()
    strict: bool = False
    strict_on: tuple[str, ...] = ()
    waive: tuple[str, ...] = ()
    waived_by: str = ""


class Case(Struct, frozen=True, kw_only=True):
    repo: Repository
    rules: Rules
    observer: Observer
    base: str
    """The commit where the change starts, or the empty tree."""
    base_reason: str
    options: Options = field(default_factory=Options)
    progress: Progress = field(default_factory=Progress)
    rulebook: Rulebook | None = None
    """Outside a run: what tells whether an edit to the rules is tampering."""
    is_gate: bool = False
    """No contract was named, so nobody is there to authorize an irreversible item."""
    log_prefix: str | None = None
    """What the path of each log starts with. By default they go to a new private folder."""
    conversation: Conversation | None = None
    env: dict[str, str | None] = field(default_factory=dict)
    """For every item, where `repo` is itself a workspace."""
    acted: dict[object, Any] = field(default_factory=dict)
    """The results of the irreversible items that have run. One round shares it, so that none runs twice."""
