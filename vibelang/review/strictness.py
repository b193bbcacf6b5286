"""Whether one constraint or acceptance item demands all that another does."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from msgspec import Struct, structs

from vibelang.review.containment import covers

Implies = Callable[[Any, Any], bool]


def _at_most(mine: Any, theirs: Any) -> bool:
    return theirs is None or (mine is not None and mine <= theirs)


def _at_least(mine: Any, theirs: Any) -> bool:
    return theirs is None or (mine is not None and mine >= theirs)


def _has_all(mine: Any, theirs: Any) -> bool:
    return set(mine) >= set(theirs)


def _has_too(mine: Any, theirs: Any) -> bool:
    return theirs is None or theirs is False or bool(mine == theirs)


def _applies_wherever(mine: Any, theirs: Any) -> bool:
    """No pattern means everywhere."""
    return covers(mine or ["**"], theirs or ["**"])


def _tolerates_less(mine: str | None, theirs: str | None) -> bool:
    own, other = mine or "0", theirs or "0"
    amount = Decimal(own.rstrip("%"))
    return not amount or (own.endswith("%") == other.endswith("%") and amount <= Decimal(other.rstrip("%")))


# A field that is not here must be equal, so a new option counts as looser and tighter until it is.
_FIELDS: dict[str, Implies] = {
    **dict.fromkeys(("name", "parallel"), lambda mine, theirs: True),
    **dict.fromkeys(("limit", "max", "within", "timeout", "retries", "irreversible"), _at_most),
    **dict.fromkeys(("contains", "matches", "lacks", "sum"), _has_all),
    **dict.fromkeys(("schema", "saying", "lower", "higher", "ready"), _has_too),
    **dict.fromkeys(("when", "only_in"), _applies_wherever),
    "min": _at_least,
    "tolerance": _tolerates_less,
    # An item is skipped together with any that it needs.
    "needs": lambda mine, theirs: _has_all(theirs, mine),
    "status": lambda mine, theirs: mine == theirs or (theirs is None and 200 <= mine < 300),
    "steps": lambda mine, theirs: mine[: len(theirs)] == theirs,
    "fails_before": lambda mine, theirs: (
        theirs is None or (mine is not None and covers(mine, theirs) and covers(theirs, mine))
    ),
    "ecosystem": lambda mine, theirs: mine in (None, theirs),
    "except_names": lambda mine, theirs: _has_all(theirs, mine),
    "except_paths": lambda mine, theirs: covers(theirs, mine),
}


def implies(mine: Struct, theirs: Struct) -> bool:
    if type(mine) is not type(theirs):
        return False
    other = structs.asdict(theirs)
    return all(
        value == other[name] or (name in _FIELDS and _FIELDS[name](value, other[name]))
        for name, value in structs.asdict(mine).items()
    )
