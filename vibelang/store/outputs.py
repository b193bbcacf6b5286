"""What compiling writes."""

import os

from vibelang.compiler.prompt import render_prompt
from vibelang.model.plan import Contract, plan_json
from vibelang.store.layout import PLAN_NAME, PROMPT_NAME, write_file


def write_plan_and_prompt(folder: str, contract: Contract, policy: Contract | None) -> tuple[str, str]:
    plan, prompt = os.path.join(folder, PLAN_NAME), os.path.join(folder, PROMPT_NAME)
    write_file(plan, plan_json(contract.plan))
    write_file(prompt, render_prompt(contract, policy).encode())
    return plan, prompt
