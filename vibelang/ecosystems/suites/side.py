"""The tests that differ on one side of a change, and the assertions that each makes."""

from collections import Counter
from collections.abc import Hashable

from vibelang.ecosystems.suites import CHECKING_NAME, Site, Unit
from vibelang.ecosystems.suites.pairing import Placed

_MAX_DEPTH = 4


class Side:
    def __init__(self) -> None:
        self.changed: list[Placed] = []
        self.helpers: dict[str, dict[str, Unit]] = {}
        self._counted: dict[tuple[Unit, int], Counter[str]] = {}

    def add(self, path: str, sites: list[Site], identities: list[Hashable], others: Counter[Hashable]) -> None:
        """Keep what the other side lacks, and the helpers that it calls."""
        unread: dict[str, Site] = {}
        units = []
        for site, identity in zip(sites, identities, strict=True):
            if others.get(identity):
                others[identity] -= 1
                if not site.is_test:
                    unread[site.name[-1]] = site
            else:
                units.append(Unit(site))
        self.changed += (Placed(path, unit) for unit in units)
        while units:
            unit = units.pop()
            units += (Unit(unread.pop(name)) for name, _ in unit.facts.calls if name in unread)
            if not unit.is_test:
                self.helpers.setdefault(unit.name[-1], {})[path] = unit

    def assertions(self, placed: Placed, depth: int = 0) -> Counter[str]:
        """Its own, and those of the helpers that it calls."""
        unit = placed.unit
        if (unit, depth) not in self._counted:
            found = self._counted[unit, depth] = Counter(unit.facts.assertions)
            for name, text in unit.facts.calls:
                found.update(self._of_call(placed, name, text, depth))
        return self._counted[unit, depth]

    def statements(self, placed: Placed, other: Unit) -> int:
        """Its own assertions, and one for each call of a helper that has any, but for the calls that both make."""
        facts = placed.unit.facts
        own = Counter(name for name, _ in facts.calls) - Counter(name for name, _ in other.facts.calls)
        return len(facts.assertions) + sum(count for name, count in own.items() if self._of_call(placed, name, name, 0))

    def _of_call(self, caller: Placed, name: str, text: str, depth: int) -> Counter[str]:
        by_file = self.helpers.get(name, {})
        home = caller.path if caller.path in by_file else next(iter(by_file), "")
        is_at_hand = home and depth < _MAX_DEPTH and by_file[home] is not caller.unit
        inner = self.assertions(Placed(home, by_file[home]), depth + 1) if is_at_hand else None
        return inner or Counter([text] if CHECKING_NAME.match(name) else [])
