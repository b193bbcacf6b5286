"""The one way to run a command: with a timeout, a bounded log, and nothing left running afterwards."""

from vibelang.process.job import Finished, Job, run_command

__all__ = ["Finished", "Job", "run_command"]
