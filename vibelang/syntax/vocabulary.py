"""What the grammar says of each clause: its forms, what its braces hold, and its `///` documentation."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Literal, NamedTuple

from vibelang.syntax.grammar import grammar_text, lark_parser

TOP = "start"
"""The rule whose inner clauses are the declarations of a file."""


class Slot(NamedTuple):
    """One part of a clause's head."""

    role: str
    """The role of a value, or nothing for a plain keyword."""
    words: tuple[str, ...] = ()
    """The keyword, or the keywords to choose from. A string or a number has none."""
    is_string: bool = False
    repeats: bool = False


class Form(NamedTuple):
    """One way to write a clause, or what is left to write of one."""

    rule: str
    slots: tuple[Slot, ...]
    block: Literal["none", "optional", "required"]


class Rule(NamedTuple):
    forms: tuple[Form, ...]
    inner: tuple[str, ...]
    """The rules of the clauses that may stand between its braces, in the grammar's order."""
    meaning: str = ""
    example: str = ""


@cache
def rules() -> dict[str, Rule]:
    """By the `kind` of a clause."""
    documented = dict(_documentation())
    found = {TOP: Rule((), tuple(_clause_rules(TOP)))}
    waiting = list(found[TOP].inner)
    while waiting:
        if (name := waiting.pop(0)) not in found:
            found[name] = Rule(*_shape(name), *documented.get(name, ()))
            waiting += found[name].inner
    return found


def keywords() -> list[str]:
    return sorted({word for rule in rules().values() for form in rule.forms for s in form.slots for word in s.words})


def _documentation() -> Iterator[tuple[str, tuple[str, str]]]:
    for comment, name in re.findall(r"(?m)((?:^///.*\n)+)(\w+):", grammar_text()):
        meaning, _, example = " ".join(line[3:].strip() for line in comment.splitlines()).partition(" Example: ")
        yield name, (meaning, example)


def _shape(name: str) -> tuple[tuple[Form, ...], tuple[str, ...]]:
    with_block: dict[tuple[Slot, ...], set[bool]] = {}
    inner: list[str] = []
    for symbols in _inlined(name):
        brace = symbols.index("LBRACE") if "LBRACE" in symbols else len(symbols)
        with_block.setdefault(tuple(map(_slot, symbols[:brace])), set()).add(brace < len(symbols))
        inner += (rule for symbol in symbols[brace + 1 : -1] for rule in _clause_rules(symbol))
    forms = (
        Form(name, slots, "optional" if len(ways) == 2 else "required" if True in ways else "none")
        for slots, ways in with_block.items()
    )
    return tuple(forms), tuple(dict.fromkeys(inner))


def _inlined(name: str) -> Iterator[list[str]]:
    """The expansions of a rule, with `_rules` put in place. Lark names the rule that it makes for `x+` with `__`."""
    for symbols in _expansions()[name]:
        choices = (list(_inlined(symbol)) if re.match("_[^_]", symbol) else [[symbol]] for symbol in symbols)
        for chosen in product(*choices):
            yield [symbol for part in chosen for symbol in part]


def _clause_rules(symbol: str) -> list[str]:
    if symbol != TOP and not symbol.startswith("_"):
        return [symbol]
    parts = dict.fromkeys(part for symbols in _expansions()[symbol] for part in symbols if part != symbol)
    return [rule for part in parts for rule in _clause_rules(part)]


def _slot(symbol: str) -> Slot:
    if symbol in fixed_tokens():
        return Slot("", (fixed_tokens()[symbol],))
    tokens = [symbols[0] for symbols in _expansions()[symbol]]
    if symbol.startswith("__"):
        return _slot(tokens[0])._replace(repeats=True)
    return Slot(symbol, tuple(fixed_tokens()[token] for token in tokens if token in fixed_tokens()), "STRING" in tokens)


@cache
def fixed_tokens() -> dict[str, str]:
    """The text of each keyword and brace, by the name of its token."""
    return {term.name: term.pattern.value for term in lark_parser().terminals if term.pattern.type == "str"}


@cache
def _expansions() -> dict[str, list[list[str]]]:
    found: dict[str, list[list[str]]] = {}
    for rule in lark_parser().rules:
        found.setdefault(str(rule.origin.name), []).append([str(symbol.name) for symbol in rule.expansion])
    return found
