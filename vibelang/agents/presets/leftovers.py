"""What an agent's program writes into the repository for itself, which is no part of the change."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from shutil import rmtree


@contextmanager
def removing(folder: str, names: Iterable[str], remove: Callable[[str], None] | None = None) -> Iterator[None]:
    """Those of the names that appear meanwhile go again. One that was there before is never touched."""
    absent = [path for name in names if not os.path.lexists(path := os.path.join(folder, name))]
    try:
        yield
    finally:
        for path in absent:
            with suppress(OSError):
                (remove or (rmtree if os.path.isdir(path) else os.unlink))(path)
