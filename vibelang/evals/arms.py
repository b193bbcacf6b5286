"""An arm is one of the agents that are compared."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import count, dropwhile, zip_longest

from msgspec import Struct

from vibelang.agents.choose import AgentChoice, settle
from vibelang.agents.executor import Command
from vibelang.agents.presets import preset_named, program_of
from vibelang.diagnostics import VibeError
from vibelang.model.change import Entry
from vibelang.model.config import Config
from vibelang.process.job import run_command
from vibelang.repo.fingerprint import private_entry
from vibelang.store.layout import CONFIG

_SCRIPT = r"[\w ./~+-]*\.(?:py|sh|bash|[mc]?[jt]s|rb|pl)"


class Arm(Struct, frozen=True):
    name: str
    """It stands in reports, so it never holds a command's arguments: they may hold a key."""
    choice: AgentChoice

    @property
    def programs(self) -> list[str]:
        """The program that an executor starts, and the script that it gives that program, if they are plain to see."""
        try:
            words = shlex.split(re.sub(r"\{repo\}|\$PWD\b|\$\{PWD\}", ".", self.choice.executor or ""))
        except ValueError:
            return []
        if any(word.startswith("PATH=") for word in words):
            return []
        words = [os.path.expandvars(word) for word in dropwhile(lambda word: re.match(r"\w+=", word), words)]
        if not words or not re.fullmatch(r"[\w ./~+-]+", words[0]):
            return []
        # After `-c` or `-e` comes code, and no script.
        script = next((word for word in words[1:] if not word.startswith("-") or re.fullmatch("-[a-z]?[ce]", word)), "")
        return [os.path.expanduser(word) for word in (words[0], *re.findall(f"^{_SCRIPT}$", script))]

    @property
    def version(self) -> list[Entry | None]:
        """Of its files outside the repository. Trials of an agent that has been edited since are not its own."""
        return [private_entry(os.path.realpath(path)) for path in self.programs if os.path.isabs(path)]


def arms_of(agents: Sequence[str], executors: Sequence[str], names: Sequence[str], config: Config) -> list[Arm]:
    """With none named, the one of the configuration."""
    if len(names) > len(executors):
        raise VibeError("there are more of --name than of --executor", "Each --name names one --executor, in order.")
    arms = [_preset_arm(written) for written in agents]
    arms += (_executor_arm(command, name) for command, name in zip_longest(executors, names, fillvalue=""))
    if not arms:
        choice = settle(AgentChoice(), config)
        if not (choice.preset or choice.executor):
            hint = f"Give `--agent NAME[:MODEL]` or `--executor COMMAND`, or set `agent` in {CONFIG}."
            raise VibeError("there is no agent to evaluate", hint)
        arms = [_preset_arm(choice.preset) if choice.preset else _executor_arm(choice.executor or "", "")]
    named: dict[str, Arm] = {}
    for arm in arms:
        spellings = (f"{arm.name}-{number}" if number > 1 else arm.name for number in count(1))
        name = next(each for each in spellings if each not in named)
        named[name] = Arm(name, arm.choice)
    return list(named.values())


def require_agent(arm: Arm) -> None:
    """On this machine. A script that is missing would look like an agent that fails every trial."""
    if arm.choice.preset:
        program_of(preset_named(arm.choice.preset))
    for position, program in enumerate(arm.programs):
        if os.path.isabs(program):
            is_missing = not os.path.exists(program)
        else:
            is_name = position == 0 and "/" not in program
            is_missing = is_name and bool(run_command(f"command -v {shlex.quote(program)}", "/", timeout=60).exit_code)
        if is_missing:
            raise VibeError(f"the executor of `{arm.name}` cannot run: there is no {program}", "Check the command.")


def _preset_arm(written: str) -> Arm:
    name, _, model = (part.strip() for part in written.partition(":"))
    name = preset_named(name).name
    return Arm(f"{name}:{model}" if model else name, AgentChoice(preset=name, model=model or None))


def _executor_arm(command: str, name: str) -> Arm:
    if not command.strip():
        raise VibeError("an --executor is empty", "Give the command that runs the agent.")
    choice = AgentChoice(executor=command)
    program = os.path.basename([Command(command).name, *Arm("", choice).programs][-1])
    return Arm(name.strip() or os.path.splitext(program)[0] or "executor", choice)
