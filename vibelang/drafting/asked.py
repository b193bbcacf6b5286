"""The drafts that need a model: from prose, a revision, and the scopes of a checklist."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import structs

from vibelang.compiler.plan_file import read_plan
from vibelang.compiler.slug import slug_of
from vibelang.compiler.vibefile import Vibefile
from vibelang.compiler.vibefile_text import Annotated, Line, lines_of
from vibelang.diagnostics import VibeError
from vibelang.drafting.comments import INFERRED
from vibelang.drafting.draft import Draft, compose
from vibelang.drafting.interview import interview
from vibelang.drafting.prompts import Plans, Scopes, drafting_prompt, revising_prompt, scoping_prompt
from vibelang.drafting.setting import Setting
from vibelang.model.base import to_json, validate
from vibelang.model.plan import Plan, PlanScope
from vibelang.rules.files import changes_of


def from_prose(setting: Setting, request: str, heading: str) -> Draft:
    def read(answer: Any) -> Draft:
        return compose(_changes(answer, setting, request), setting, heading, is_models=True)

    return interview(setting, drafting_prompt(setting, request), read)


def revised(setting: Setting, old: Vibefile, feedback: str) -> Draft:
    plans = [contract.plan for contract in changes_of(old)]
    standing = {line for plan in plans for line in lines_of(plan)}

    def read(answer: Any) -> Draft:
        return compose(_changes(answer, setting, feedback, standing), setting, is_models=True, old=old)

    return interview(setting, revising_prompt(setting, plans, feedback), read)


def with_scopes(setting: Setting, changes: Sequence[Annotated], heading: str) -> Draft:
    """The model gives patterns and nothing else, so every command stays the person's own."""

    def read(answer: Any) -> Draft:
        scopes = validate(answer, Scopes, "the answer").scopes
        if len(scopes) != len(changes):
            raise VibeError(f"there are {len(changes)} changes, but {len(scopes)} scopes")
        return compose(list(map(_scoped, changes, scopes)), setting, heading, is_models=True)

    return interview(setting, scoping_prompt(setting, [change.plan for change in changes]), read)


def _scoped(change: Annotated, scope: PlanScope) -> Annotated:
    forbid = tuple(dict.fromkeys((*change.plan.scope.forbid, *scope.forbid)))
    plan = _checked(structs.replace(change.plan, scope=structs.replace(scope, forbid=forbid)))
    added = set(lines_of(plan)) - set(lines_of(change.plan))
    return Annotated(plan, {**change.comments, **dict.fromkeys(added, INFERRED)})


def _changes(answer: Any, setting: Setting, request: str, standing: Collection[Line] = ()) -> list[Annotated]:
    """A line counts as told only if the model quotes words that the request really holds."""
    found = validate(_wrapped(answer), Plans, "the answer")
    if not found.changes:
        raise VibeError("the answer has no change")
    said = _folded(request)
    told = {text for text, words in found.told.items() if _folded(words).strip() and _folded(words) in said}
    given = {*standing, *(("allow", pattern) for pattern in setting.allow)}
    changes = []
    for plan in found.changes:
        if slug_of(plan.title) in setting.taken:
            raise VibeError(f"another change has the title `{plan.title}` already")
        if setting.allow:
            plan = structs.replace(plan, scope=PlanScope(setting.allow, plan.scope.forbid))
        inferred = [line for line in lines_of(_checked(plan)) if line not in given and line[1] not in told]
        changes.append(Annotated(plan, dict.fromkeys(inferred, INFERRED)))
    return changes


def _wrapped(answer: Any) -> Any:
    """A list of plans, a plan alone or a whole plan.json serves as well."""
    if isinstance(answer, list):
        return {"changes": answer}
    if isinstance(answer, dict) and answer.keys() & {"plan", "title"}:
        told = answer.pop("told", {})
        return {"changes": [answer.get("plan", answer)], "told": told}
    return answer


def _checked(plan: Plan) -> Plan:
    return read_plan(f"the change `{plan.title}`", to_json(plan).encode()).plan


def _folded(text: str) -> str:
    """Its words alone, with a space at each end, so that part of a word is no match."""
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])
