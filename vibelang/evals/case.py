"""A case: all that a trial needs besides the repository, so that it can travel to another machine."""

from hashlib import sha256

from msgspec import Struct, field, structs

from vibelang.model.base import to_json
from vibelang.model.config import Config
from vibelang.model.plan import Contract, Plan


class HiddenTest(Struct, frozen=True):
    mode: str
    content: bytes


class Turn(Struct, frozen=True):
    contract: Contract
    vibefile: bytes
    landed: str | None = None
    """The commit that landed it, for a change that is replayed."""
    tests: dict[str, HiddenTest | None] = field(default_factory=dict)
    """Where that commit's test files differ from those at the case's start."""


class Case(Struct, frozen=True):
    turns: tuple[Turn, ...]
    start: str
    policy: Contract | None
    config: Config

    @property
    def name(self) -> str:
        return self.turns[0].contract.slug

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tag for turn in self.turns for tag in turn.contract.plan.tags))

    @property
    def binding(self) -> list[Contract]:
        return [*(turn.contract for turn in self.turns), *filter(None, [self.policy])]

    @property
    def task(self) -> str:
        """A digest of what is asked and how it is judged. Hints and the commit may differ: they are what is tried."""
        return digest([[_judged(each.plan) for each in self.binding if _binds(each)], [t.tests for t in self.turns]])


def digest(value: object) -> str:
    return sha256(to_json(value).encode()).hexdigest()[:16]


def _judged(plan: Plan) -> Plan:
    return structs.replace(plan, style_hints=(), tags=(), rollback=None)


def _binds(contract: Contract) -> bool:
    plan = contract.plan
    return any((plan.scope.allow, plan.scope.forbid, plan.constraints, plan.acceptance))
