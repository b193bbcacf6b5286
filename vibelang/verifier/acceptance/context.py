"""What an item's module is given, and what it gives back."""

from collections.abc import Callable
from contextlib import ExitStack
from threading import Event

from msgspec import Struct, field

from vibelang.model.acceptance import AnyItem
from vibelang.model.plan import Citation
from vibelang.model.verdict import CommandResult, Notice, Status
from vibelang.process.job import Finished, run_command
from vibelang.repo.git import Repository
from vibelang.verifier.case import Case
from vibelang.verifier.observer import Observation


class Task(Struct, eq=False):
    """One item of one contract."""

    item: AnyItem
    number: int
    contract: int
    rule: Citation
    needs: list["Task"] = field(default_factory=list)
    server: "Task | None" = None


class Site(Struct, frozen=True):
    """Where items run: the checkout, or a workspace."""

    repo: Repository
    env: dict[str, str | None]
    resources: ExitStack
    """Closed when the last item here has ended."""


class Result(Struct, frozen=True):
    status: Status
    detail: str = ""
    output: str = ""
    log: str | None = None
    screenshot: str | None = None
    command: CommandResult | None = None
    notices: tuple[Notice, ...] = ()


class Context(Struct, frozen=True):
    case: Case
    seen: Observation
    tree: Callable[[], str]
    """The git tree that is judged."""
    task: Task
    site: Site
    log_prefix: str
    """What the paths of this item's log and screenshot start with."""
    stop: Event
    """Set on an interrupt. An item that waits must then give up."""

    @property
    def timeout(self) -> float:
        return self.task.item.timeout or self.case.rules.config.check_timeout

    def run(self, command: str, log: str) -> Finished:
        site = self.site
        return run_command(command, site.repo.root, timeout=self.timeout, env=site.env, log=log, stop=self.stop)


def how_it_ended(done: Finished, timeout: float) -> str:
    return f"timed out after {timeout:g} s" if done.timed_out else f"exit {done.exit_code}"
