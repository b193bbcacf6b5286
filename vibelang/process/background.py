"""Work on another thread, for the time that we spend waiting for git."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")
K = TypeVar("K")
_LANES = 4


class Background(Generic[T]):
    """`concurrent.futures` would do, but importing it costs more than most of these calls take."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._thread = Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def result(self) -> T:
        self._thread.join()
        if self._error:
            raise self._error
        return self._value

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._value = work()
        except BaseException as error:
            self._error = error


def side_by_side(work: Callable[[K], T], keys: Sequence[K]) -> dict[K, T]:
    """The result for each key, in their order."""
    shares = [share for lane in range(_LANES) if (share := keys[lane::_LANES])]
    lanes = [Background(partial(_work_through, work, share)) for share in shares]
    results = {key: result for lane in lanes for key, result in lane.result().items()}
    return {key: results[key] for key in keys}


def _work_through(work: Callable[[K], T], keys: Sequence[K]) -> dict[K, T]:
    return {key: work(key) for key in keys}
