"""Which agent works: the command line's, else the configuration's."""

from typing import NamedTuple

from vibelang.agents.agent import Agent
from vibelang.agents.executor import Executor
from vibelang.diagnostics import VibeError
from vibelang.model.config import Config


class AgentChoice(NamedTuple):
    """What the command line says."""

    executor: str | None = None
    preset: str | None = None
    model: str | None = None


def choose_agent(choice: AgentChoice, config: Config) -> Agent | None:
    """None is manual mode."""
    command = config.executor if choice.executor is None else choice.executor
    if choice.preset or choice.model or (config.agent and not command):
        raise VibeError("this version has no agent presets", "Give the agent's command with `--executor`.")
    return Executor(command) if command and command.strip() else None
