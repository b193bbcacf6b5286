"""A yes or a no from git, for the hook: it has no time to import `subprocess` or the rest of this package."""

import os

from vibelang.process.environment import command_environment
from vibelang.process.programs import find_program


def git_says_yes(root: str, *arguments: str) -> bool:
    if not (program := find_program("git")):
        raise FileNotFoundError("git is not on PATH")
    command = [program, "-C", root, "-c", "core.fsmonitor=false", "--no-replace-objects", *arguments]
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    env = command_environment({"GIT_LITERAL_PATHSPECS": None})
    return os.waitpid(os.posix_spawn(program, command, env, file_actions=quiet), 0)[1] == 0
