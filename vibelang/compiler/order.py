"""Ordering things that wait for each other."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush


def in_order(waits_for: Sequence[Iterable[int]]) -> list[int]:
    """The numbers of the things, each after those that it waits for, else as written. A cycle's are left out."""
    unmet = [set(others) for others in waits_for]
    waiting: list[list[int]] = [[] for _ in unmet]
    for number, others in enumerate(unmet):
        for other in others:
            waiting[other].append(number)
    ready = [number for number, others in enumerate(unmet) if not others]
    order = []
    while ready:
        order.append(done := heappop(ready))
        for number in waiting[done]:
            unmet[number].remove(done)
            if not unmet[number]:
                heappush(ready, number)
    return order


def find_cycle(waits_for: Sequence[Iterable[int]]) -> list[int]:
    """One cycle, with its first number again at the end, or nothing."""
    stuck = set(range(len(waits_for))).difference(in_order(waits_for))
    if not stuck:
        return []
    seen: dict[int, int] = {}
    number = min(stuck)
    while number not in seen:
        seen[number] = len(seen)
        number = min(stuck.intersection(waits_for[number]))
    return [*list(seen)[seen[number] :], number]
