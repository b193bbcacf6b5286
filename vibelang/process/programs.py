"""Finding a program on PATH."""

import os


def find_program(name: str) -> str | None:
    """A relative entry of PATH would find a program of the checkout."""
    paths = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)
