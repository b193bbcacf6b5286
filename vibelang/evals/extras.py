"""Libraries that only some evaluations need."""

import shlex
import sys
from importlib.util import find_spec

from vibelang.diagnostics import VibeError


def require_statistics(purpose: str) -> None:
    _require(purpose, "evals", ("jinja2", "scipy"), "jinja2 scipy")


def require_dask() -> None:
    _require("--scheduler", "cluster", ("dask", "distributed"), "'dask[distributed]'")


def _require(purpose: str, extra: str, modules: tuple[str, ...], packages: str) -> None:
    if not all(map(find_spec, modules)):
        hint = f"Install it with: {shlex.quote(sys.executable)} -m pip install {packages}"
        raise VibeError(f"{purpose} needs the `{extra}` extra", hint)
