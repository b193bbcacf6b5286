"""The tests of a source file. Each language has a module here, with `sites(root, path)`."""

import re
from collections.abc import Callable, Hashable
from functools import cached_property
from importlib import import_module
from typing import Literal, NamedTuple

from msgspec import Struct, field
from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, text_of
from vibelang.ecosystems.suites.flow import early_returns, is_always, looped_rows

MarkKind = Literal[
    "skipped",
    "marked as expected to fail",
    "marked as `only`",
    "skipped on a condition",
    "expected to fail on a condition",
    "expected to panic",
    "no longer where the test runner looks",
]
BAD_ON_A_NEW_TEST = ("skipped", "marked as expected to fail", "marked as `only`")
CHECKING_NAME = re.compile(r"(?i)_*(?:assert|check|verify|expect|must_?(?:be|equal|match)|should)")
"""A helper whose code is not at hand counts as one assertion if it has such a name."""


class Mark(NamedTuple):
    kind: MarkKind
    line: int
    owner: str = ""
    """The group or the subtest that carries it, if the test itself does not."""


class Facts(Struct):
    assertions: list[str] = field(default_factory=list)
    calls: list[tuple[str, str]] = field(default_factory=list)
    """The name and the text of each other call, which may be a helper's."""
    marks: list[Mark] = field(default_factory=list)
    tables: dict[str, int | None] = field(default_factory=dict)
    """The rows of each table that it runs for. None if they are not spelt out."""
    implied: int = 0
    """Checks of an outcome that are a part of another call, as in `raises(…, match=…)` or `.unwrap()`."""
    joined: int = 0
    """The further claims that `and` joins to its assertions."""
    guards: list[str] = field(default_factory=list)
    """For each assertion that only says that a call gave no error, a regex for that call."""


class Site(NamedTuple):
    """A test, or a function that tests may call, in its tree."""

    name: tuple[str, ...]
    node: Node
    body: Node | None
    inspect: Callable[["Site"], Facts]
    is_test: bool
    marks: tuple[Mark, ...] = ()
    """Those that stand outside its node."""

    @property
    def identity(self) -> Hashable:
        return self.name, self.node.text, self.is_test, *(mark.kind for mark in self.marks)


class Unit:
    """What is at a site. Few sites change, so few are read; the tree is not kept."""

    def __init__(self, site: Site) -> None:
        self.name, self.is_test, self.outer_marks, self.line = site.name, site.is_test, site.marks, line_of(site.node)
        self.text, self.body, self.facts = text_of(site.node), text_of(site.body), site.inspect(site)
        for line, always in early_returns(site.body) if site.is_test and "return" in self.body else ():
            self.facts.marks.append(Mark("skipped" if always else "skipped on a condition", line))
        self.looped_rows = looped_rows(site.body) if "for " in self.body else 0
        self.marks = [*site.marks, *self.facts.marks]

    @cached_property
    def words(self) -> list[str]:
        """Those of its body, without layout and punctuation."""
        return re.findall(r"\w+", self.body)


def language_of(grammar: str) -> str:
    return "javascript" if grammar in ("typescript", "tsx") else grammar


def sites_of(grammar: str, root: Node, path: str) -> list[Site]:
    return list(import_module(f"{__name__}.{language_of(grammar)}").sites(root, path))


def squeezed(node: Node) -> str:
    """Its text, whatever a formatter did to it."""
    return re.sub(r"""[\s,;"']+""", "", text_of(node))


def row_count(table: Node) -> int | None:
    rows = items_of(table)
    is_spelt_out = table.type in ("list", "tuple", "array")
    return len(rows) if is_spelt_out and not any(row.type in ("list_splat", "spread_element") for row in rows) else None


def is_vacuous(arguments: list[Node]) -> bool:
    """`assert True`, `expect(1).toBe(1)`"""
    texts = [text_of(argument) for argument in arguments]
    if len(texts) == 2 and texts[0] == "True" and "string" in arguments[1].type:
        return True  # Python only: tape counts `t.ok(true, "reached")` against its plan
    return len(set(texts)) == 1 and is_always(texts[0])
