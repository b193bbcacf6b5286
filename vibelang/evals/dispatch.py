"""Handing out the trials that are left, and deciding what to do about each setback."""

import random
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait

from msgspec import Struct, structs

from vibelang.diagnostics import VibeError
from vibelang.evals.figures import Stop
from vibelang.evals.records import Setback, Trial, decode_outcome
from vibelang.evals.site import Pool
from vibelang.evals.tally import Tally
from vibelang.evals.trial import Order
from vibelang.store.documents import encode

OUTAGE_RETRIES = 5
ERRORS_IN_A_ROW = 3


class Limits(Struct, frozen=True):
    max_cost: float | None
    backoff: float
    """Seconds before the first retry after an outage."""


def play_all(pool: Pool, take: Callable[[], Order | None]) -> Iterator[tuple[Order, Trial | Setback]]:
    """An order is taken only when a slot is free, so that each outcome can steer the next."""
    running: dict[Future[bytes], Order] = {}
    while True:
        while len(running) < pool.jobs and (order := take()):
            running[pool.submit(encode(order))] = order
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            order = running.pop(future)
            yield order, _outcome(order, future)


def _outcome(order: Order, future: Future[bytes]) -> Trial | Setback:
    try:
        return decode_outcome(future.result())
    except CancelledError:
        raise VibeError("the scheduler has gone", "The same command goes on from here.") from None
    except VibeError as error:
        return order.setback(error)
    except Exception as error:  # such as Dask's word that a trial has outlived several workers
        return order.setback(VibeError(f"the trial could not be run: {error!r}", "See the logs of the workers."))


class Dispatch:
    def __init__(self, orders: Iterable[Order], tally: Tally, limits: Limits) -> None:
        self._orders, self._tally, self._limits = iter(orders), tally, limits
        self._again: deque[Order] = deque()
        self._outages: Counter[tuple[str, str, int]] = Counter()
        self._errors: Counter[tuple[str, str]] = Counter()
        self.stops: dict[tuple[str | None, str | None], Stop] = {}
        """By case and arm, where None stands for all."""

    def take(self) -> Order | None:
        limit, spent = self._limits.max_cost, self._tally.spent
        if limit is not None and round(spent, 9) >= limit:
            message = f"${spent:.2f} is spent, and --max-cost is {limit:g}. Repeat this with more to go on."
            self.stops[None, None] = Stop("needs-person", message)
            return None
        while order := self._again.popleft() if self._again else next(self._orders, None):
            assert order.arm
            if self.stops.keys().isdisjoint([(None, order.arm.name), (order.case.name, order.arm.name)]):
                return order
        return None

    def note(self, order: Order, outcome: Trial | Setback) -> float | None:
        """Returns the seconds until the trial is tried again, if it is."""
        cell, trial = (outcome.case, outcome.arm), (outcome.case, outcome.arm, outcome.number)
        if isinstance(outcome, Trial):
            del self._errors[cell], self._outages[trial]
            self._require_cost(outcome)
            return None
        said = f"{outcome.message}\n{outcome.hint}".strip()
        if outcome.cause == "error":
            self._errors[cell] += 1
            if self._errors[cell] < ERRORS_IN_A_ROW:
                return self._retry(order, 0)
            self.stops[cell] = Stop("error", f"`{outcome.case}` gets no verdict with `{outcome.arm}`: {said}")
        elif outcome.cause == "outage" and self._outages[trial] < OUTAGE_RETRIES:
            self._outages[trial] += 1
            return self._retry(order, self._limits.backoff * 2 ** (self._outages[trial] - 1) * random.uniform(1, 1.25))
        else:
            self.stops[None, outcome.arm] = Stop("error", f"`{outcome.arm}` was stopped: {said}")
        return None

    def _retry(self, order: Order, delay: float) -> float:
        self._again.append(structs.replace(order, delay=delay))
        return delay

    def _require_cost(self, trial: Trial) -> None:
        cells = (cell for (_, arm), cell in self._tally.cells.items() if arm == trial.arm)
        if self._limits.max_cost is not None and trial.cost is None and not any(cell.with_cost for cell in cells):
            message = f"`{trial.arm}` was stopped: it reports no cost, so --max-cost could not hold it."
            self.stops[None, trial.arm] = Stop("error", f"{message}\nLeave --max-cost out, and limit --trials.")
