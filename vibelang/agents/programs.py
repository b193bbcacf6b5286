"""Finding outside programs, and the switches for the two layers that stop a write."""

import os

from vibelang.diagnostics import VibeError

_SWITCH = {"on": True, "1": True, "true": True, "off": False, "0": False, "false": False, "auto": None, "": None}


def find_program(name: str) -> str | None:
    """A relative entry of PATH would find a program of the checkout."""
    from shutil import which

    return which(name, path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))


def switch(variable: str) -> bool | None:
    """None leaves the choice to vibe."""
    value = os.environ.get(variable, "")
    if value.strip().lower() not in _SWITCH:
        raise VibeError(f"{variable} is `{value}`, which is neither `on` nor `off`", "Set it to one, or unset it.")
    return _SWITCH[value.strip().lower()]
