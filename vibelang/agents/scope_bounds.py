"""A contract and the policy, in the plain form that the hook reads."""

import os
from collections.abc import Collection

from vibelang.agents.hook.bounds import Bounds, WrittenScope
from vibelang.model.plan import Contract
from vibelang.store.layout import CHANGES, CONFIG, GITIGNORE, POLICY


def bounds_of(root: str, contract: Contract, policy: Contract | None, base: str, changed: Collection[str]) -> Bounds:
    binding = [_written(each) for each in (contract, policy) if each]
    rules = [f"{CHANGES}/**/*.vibe", POLICY, CONFIG, GITIGNORE, ".git"]
    return Bounds(os.path.realpath(root), base, sorted(changed), binding, rules, contract.file)


def _written(contract: Contract) -> WrittenScope:
    scope, cited = contract.plan.scope, contract.citations
    return {
        "allow": {pattern: f"{rule.place} {rule.text}" for pattern, rule in zip(scope.allow, cited.allow, strict=True)},
        "forbid": {p: f"{rule.place} {rule.text}" for p, rule in zip(scope.forbid, cited.forbid, strict=True)},
        "limits": {pattern: tuple[str, ...](kinds) for pattern, kinds in scope.limits.items()},
    }
