"""Plans become a Vibefile again. An item's options come from its model's fields, so a new one is known here at once."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import structs

from vibelang.compiler.constraint_text import read_constraint
from vibelang.diagnostics import Source
from vibelang.model.acceptance import Item, Reply, Step
from vibelang.model.plan import Plan
from vibelang.syntax.formatter import format_source
from vibelang.syntax.parser import parse
from vibelang.syntax.strings import quote

Line = tuple[str, str]
"""One line of a change: the part that it belongs to, such as `forbid` or `acceptance`, and its text or pattern."""
_UNITS = (("h", Decimal(3600)), ("m", Decimal(60)), ("s", Decimal(1)))
_UNQUOTED = {"tolerance"}
_LISTS = {"needs", "when", "fails_before"}
"""The options that take several strings after one keyword."""


class Annotated(NamedTuple):
    plan: Plan
    comments: Mapping[Line, str] = {}


def vibefile_text(changes: Iterable[Annotated], heading: str = "") -> str:
    """It compiles to the same plans, but that parallel blocks are numbered anew and a repeated pattern stands once.

    Raises `CompileError` for a value that the language cannot spell, such as an infinite timeout.
    """
    lines = [_comment(line) for line in heading.splitlines()]
    for plan, comments in changes:
        lines.append(f"change {quote(plan.title)} {{")
        for opening, entries in _blocks(plan):
            body = [f"{source} {_comment(comments.get(line, ''))}" for line, source in entries]
            lines += [f"{opening} {{", *body, "}"] if opening and body else body
        lines.append("}")
    return format_source(Source("draft", "\n".join(lines)))


def lines_of(plan: Plan) -> list[Line]:
    return [line for _, entries in _blocks(plan) for line, _ in entries]


def _blocks(plan: Plan) -> Iterator[tuple[str, list[tuple[Line, str]]]]:
    """Each block's opening words, if it has any, and its lines with their source text."""
    scope = plan.scope
    yield "", _keyed("goal", [plan.goal]) + _keyed("after", plan.after) + _keyed("tag", plan.tags)
    allowed = [(line, source + _braced(scope.limits.get(line[1], ()))) for line, source in _keyed("allow", scope.allow)]
    yield "scope", allowed + _keyed("forbid", scope.forbid)
    kinds = {"add": "", "modify": "modify ", "remove": "remove "}
    yield "requirements", [(("requirement", r.text), kinds[r.kind] + quote(r.text)) for r in plan.requirements]
    yield "style", [(("style", hint), quote(hint)) for hint in plan.style_hints]
    yield "constraints", [(("constraint", text), _constraint(text)) for text in plan.constraints]
    for number, items in groupby(plan.acceptance, lambda item: item.parallel):
        opening = "acceptance" if number is None else "acceptance parallel"
        yield opening, [(("acceptance", item.value), _item(item)) for item in items]
    if plan.rollback:
        yield "", [(("rollback", plan.rollback), f"rollback {plan.rollback}")]


def _keyed(keyword: str, texts: Iterable[str]) -> list[tuple[Line, str]]:
    return [((keyword, text), f"{keyword} {quote(text)}") for text in texts]


def _constraint(text: str) -> str:
    """Bare only where the compiler would spell it just so."""
    if read_constraint(text)[0]:
        for policy in parse(Source("", f"policy {{ constraints {{ {text} }} }}"), repair=False).declarations:
            if policy.clauses[0].clauses[0].one_line() == text:
                return text
    return quote(text)


def _item(item: Item) -> str:
    options = [
        option
        for field in structs.fields(item)
        if field.name not in ("value", "parallel") and (value := getattr(item, field.name)) != field.default
        for option in _options(field.name, value)
    ]
    if isinstance(item, Reply):  # the one item with no string
        return f"reply {_braced(options) or '{}'}"
    return ("" if item.is_prose else f"{item.kind} ") + quote(item.value) + _braced(options)


def _options(field: str, value: Any) -> list[str]:
    if not isinstance(value, tuple):
        return [_option(field, () if value is True else (value,))]
    if field in _LISTS:
        return [_option(field, value)]
    return [
        _option(each.action, each.arguments)
        if isinstance(each, Step)
        else _option(field, each if isinstance(each, tuple) else (each,))
        for each in value
    ]


def _option(name: str, values: Iterable[Any]) -> str:
    return " ".join([name.replace("_", " "), *(value if name in _UNQUOTED else _value(value) for value in values)])


def _value(value: str | int | float | Decimal) -> str:
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, float):
        return _duration(Decimal(repr(value)))
    # The language has no exponents. One that is past its range is left for the parser to refuse.
    return f"{value:f}" if isinstance(value, Decimal) and abs(value.adjusted()) < 40 else str(value)


def _duration(seconds: Decimal) -> str:
    for unit, length in _UNITS:
        if (count := seconds / length) == count.to_integral_value():
            return f"{count.normalize():f}{unit}"
    return f"{(seconds * 1000).normalize():f}ms" if seconds < 1 else f"{seconds:f}s"


def _braced(options: Iterable[str]) -> str:
    return f" {{ {inside} }}" if (inside := " ".join(options)) else ""


def _comment(text: str) -> str:
    return f"// {' '.join(text.split())}" if text else ""
