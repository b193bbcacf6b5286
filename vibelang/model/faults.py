"""What can be wrong with a model's values, whether they come from a Vibefile or from a plan.json."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from vibelang.patterns import PatternError, parse_pattern

Address = tuple[str | int, ...]
"""The way from a model to one of its values, such as `("acceptance", 2, "needs", 0)`."""


class Fault(Struct, frozen=True):
    address: Address
    code: str
    message: str
    hint: str

    def within(self, *address: str | int) -> "Fault":
        return Fault((*address, *self.address), self.code, self.message, self.hint)


def bad_option(field: str, message: str, hint: str) -> Fault:
    return Fault((field,), "bad-option", message, hint)


def empty_faults(address: Address, text: str) -> Iterator[Fault]:
    if not text.strip():
        yield Fault(address, "empty-string", "this string is empty", "Fill it in, or remove the line.")
    elif "\0" in text:
        yield Fault(address, "nul-character", "this string holds a NUL character", "Remove it.")


def pattern_faults(field: str, patterns: Iterable[str]) -> Iterator[Fault]:
    for number, pattern in enumerate(patterns):
        if not pattern.strip():
            yield from empty_faults((field, number), pattern)
            continue
        try:
            parse_pattern(pattern)
        except PatternError as error:
            yield Fault((field, number), "bad-pattern", f"the pattern `{pattern[:80]}` {error.message}", error.hint)


def regex_faults(address: Address, expression: str) -> Iterator[Fault]:
    import regex

    try:
        regex.compile(expression)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        hint = "Put a backslash before a character such as `(` or `[` to match it as it is."
        yield Fault(address, "bad-regex", f"this is not a regular expression: {error}", hint)
