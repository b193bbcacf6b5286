"""The forms of the grammar as text to insert, in the snippet syntax that editors share."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from typing import NamedTuple

from vibelang.syntax.vocabulary import Form, Slot, rules

WHOLE_CHANGE = """\
change "${1:title}" {
\tgoal "${2:What the change is for}"
\tscope {
\t\tallow "${3:src/**}"
\t}
\trequirements {
\t\t"${4:What to add}"
\t}
\tacceptance {
\t\trun "${5:make test}"
\t}
}"""


class Phrase(NamedTuple):
    rule: str
    label: str
    plain: str
    """For an editor without snippets: the keywords up to the first value."""
    snippet: str


def phrases(forms: Iterable[Form]) -> list[Phrase]:
    """One for each way to go on with a keyword. Of spellings such as `files` and `file`, the grammar's first."""
    found: dict[tuple[object, ...], Phrase] = {}
    for _, of_one_rule in groupby(forms, lambda form: form.rule):
        # `acceptance` comes before `acceptance parallel`.
        for form in sorted(of_one_rule, key=lambda form: sum(bool(slot.words) for slot in form.slots)):
            for slots in _led_by_one_word(form.slots):
                found.setdefault((form.rule, *(slot.role and slot for slot in slots)), _phrase(form, slots))
    by_label: dict[str, Phrase] = {}
    for phrase in found.values():
        by_label.setdefault(phrase.label, phrase)
    return list(by_label.values())


def _led_by_one_word(slots: tuple[Slot, ...]) -> Iterator[tuple[Slot, ...]]:
    for word in slots[0].words if slots else ():
        yield (slots[0]._replace(words=(word,)), *slots[1:])


def _phrase(form: Form, slots: tuple[Slot, ...]) -> Phrase:
    label = " ".join(slot.words[0] if len(slot.words) == 1 else "…" for slot in slots).rstrip("… ")
    plain = " ".join(slot.words[0] for slot in takewhile(lambda slot: len(slot.words) == 1, slots))
    parts: list[str] = []
    for slot in slots:
        parts.append(_placeholder(slot, 1 + sum("$" in part for part in parts), rules()[form.rule].example))
    return Phrase(form.rule, label, plain, " ".join(parts) + (" {\n\t$0\n}" if form.block == "required" else ""))


def _placeholder(slot: Slot, number: int, example: str) -> str:
    if slot.words:
        return f"${{{number}|{','.join(slot.words)}|}}" if len(slot.words) > 1 else slot.words[0]
    if slot.is_string:
        return f'"${number}"'
    sample = re.search(r"(?<= )\d\S*", example)
    return f"${{{number}:{sample[0] if sample else 1}}}"
