"""The agent that does nothing. What passes for it cannot tell agents apart."""

from msgspec import structs

from vibelang.agents.agent import Attempt, Work
from vibelang.evals.case import Case
from vibelang.model.plan import Contract


class Idle:
    """It is its own conversation, in which no model is asked."""

    name = "nobody"
    tool_names = ()
    final_text = ""

    def work(self, attempt: Attempt) -> Work:
        return Work(0, False, "", self)

    def ask(self, prompt: str, timeout: float) -> str:
        return '{"reason": "No work was done.", "verdict": "fail"}'


def without_conditions(case: Case) -> Case:
    """With nothing changed, an item with `when` would be skipped, and so seem to pass."""
    return Case(
        tuple(structs.replace(turn, contract=_always(turn.contract)) for turn in case.turns),
        case.start,
        case.policy and _always(case.policy),
        structs.replace(case.config, max_attempts=1),
    )


def _always(contract: Contract) -> Contract:
    items = tuple(structs.replace(item, when=()) for item in contract.plan.acceptance)
    return structs.replace(contract, plan=structs.replace(contract.plan, acceptance=items))
