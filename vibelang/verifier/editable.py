"""Where `pip install -e` has told Python to look, which it does whatever the current folder is."""

import os
import re
import shutil
from glob import escape, glob

from vibelang.store.layout import read_file


def editable_folders() -> list[str]:
    """The folders that editable installs add to the module search of the Pythons on PATH."""
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    prefixes = dict.fromkeys(os.path.dirname(os.path.dirname(program)) for program in programs)
    folders: list[str] = []
    for prefix in (*prefixes, os.path.expanduser("~/.local")):
        for packages in sorted(glob(f"{escape(prefix)}/lib/python3*/*-packages")):
            for path in sorted(glob(f"{escape(packages)}/*.pth")):
                folders += filter(os.path.isabs, _text(path).splitlines())
            # For a flat layout, setuptools writes a finder that maps each package to its folder.
            for path in sorted(glob(f"{escape(packages)}/__editable__*_finder.py")):
                mapping = "".join(re.findall(r"(?m)^MAPPING\b.*", _text(path)))
                folders += (os.path.dirname(found[1]) for found in re.findall(r"""': (['"])(/.*?)\1""", mapping))
    return list(dict.fromkeys(folders))


def _text(path: str) -> str:
    return os.fsdecode(read_file(path) or b"") if os.access(path, os.R_OK) else ""
