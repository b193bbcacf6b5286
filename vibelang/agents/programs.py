"""Finding outside programs, and the switches for the two layers that stop a write."""

import os

from vibelang.diagnostics import VibeError

_SWITCH = {"on": True, "1": True, "true": True, "off": False, "0": False, "false": False, "auto": None, "": None}


def find_program(name: str) -> str | None:
    """A relative entry of PATH would find a program of the checkout."""
    paths = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def switch(variable: str) -> bool | None:
    """None leaves the choice to vibe."""
    value = os.environ.get(variable, "")
    if value.strip().lower() not in _SWITCH:
        raise VibeError(f"{variable} is `{value}`, which is neither `on` nor `off`", "Set it to one, or unset it.")
    return _SWITCH[value.strip().lower()]
