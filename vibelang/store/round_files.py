"""What a round keeps beside its ledger lines: the rules that it read, and its last verdict."""

from msgspec import Struct

from vibelang.diagnostics import VibeError
from vibelang.model.config import Config
from vibelang.model.plan import Contract
from vibelang.model.verdict import Verdict
from vibelang.repo.git import Repository
from vibelang.store.documents import load_document, save_document


class RoundRules(Struct, frozen=True):
    contract: Contract
    policy: Contract | None
    config: Config
    base_reason: str


def save_rules(repo: Repository, round_id: str, rules: RoundRules) -> None:
    save_document(repo, "rules", round_id, rules)


def load_rules(repo: Repository, round_id: str) -> RoundRules:
    rules = load_document(repo, "rules", round_id, RoundRules)
    if rules is None:
        raise VibeError("the rules that this run saved are gone", "Start again with `vibe run --continue`.")
    return rules


def save_verdict(repo: Repository, round_id: str, verdict: Verdict) -> None:
    save_document(repo, "verdicts", round_id, verdict)


def load_verdict(repo: Repository, round_id: str) -> Verdict | None:
    return load_document(repo, "verdicts", round_id, Verdict)
