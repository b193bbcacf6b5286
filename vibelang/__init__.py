"""A contract for coding agents. `compile`, `verify` and `run` are loaded on first use."""

TYPE_CHECKING = False  # importing `typing` would slow every start of `vibe`
if TYPE_CHECKING:
    from vibelang.api import CompileError, Contract, Prepared, Verdict, VibeError, compile, run, verify  # noqa: A004

__all__ = ["CompileError", "Contract", "Prepared", "Verdict", "VibeError", "compile", "run", "verify"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'vibelang' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("vibelang.api"), name)
