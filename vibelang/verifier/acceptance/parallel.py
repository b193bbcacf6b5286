"""The items of an `acceptance parallel` block, side by side as far as `needs` lets them."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event

from vibelang.verifier.acceptance.context import Task


def run_side_by_side(
    todo: Sequence[Task], block: Collection[Task], settle: Callable[[Task], None], stop: Event
) -> None:
    """`todo` is the block with its needs. A need from outside the block runs alone: nobody said that it could share."""
    waiting = list(todo)
    running: dict[Future[None], Task] = {}
    with ThreadPoolExecutor(len(block)) as pool:
        try:
            while waiting or running:
                unsettled = {*waiting, *running.values()}
                ready = [task for task in waiting if unsettled.isdisjoint(task.needs)]
                for task in ready:
                    if task in block:
                        waiting.remove(task)
                        running[pool.submit(settle, task)] = task
                if not running:
                    waiting.remove(ready[0])
                    settle(ready[0])
                    continue
                # Another thread may receive a signal, which only this one can act on.
                for future in wait(running, 0.1, FIRST_COMPLETED).done:
                    del running[future]
                    future.result()
        except BaseException:
            stop.set()
            raise
