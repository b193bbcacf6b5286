"""Go's `testing`, testify and gocheck."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from vibelang.ecosystems.source import items_of, line_of, part, text_of
from vibelang.ecosystems.suites import CHECKING_NAME, Facts, Mark, Site, is_vacuous, squeezed
from vibelang.ecosystems.suites.flow import reachable

_TEST_NAME = re.compile(r"(?:Test|Fuzz)(?![a-z]|Main$)")
_FAILING = {"Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"}
_ASSERTING = re.compile(
    r"(?:Not?)?(?:Equal\w*|Error\w*|Nil|Empty|Zero|Contains|Panics\w*|Same|Regexp|Err)|True|False|Len|Assert|Check"
    r"|ElementsMatch|Greater\w*|Less\w*|InDelta|IsType|JSONEq|Eventually|Exactly"
)
_GO_VERSION = re.compile(r"go1\.\d+")


def sites(root: Node, path: str) -> Iterator[Site]:
    marks: tuple[Mark, ...] = ()
    if path.rpartition("/")[2].startswith(("_", ".")) or "/_" in f"/{path}":
        marks = (Mark("no longer where the test runner looks", 1, "the file"),)
    is_constrained = False
    for node in root.named_children:
        if node.type == "comment" and (built := re.match(r"//(?:go:build| \+build) (.*)", text_of(node))):
            if not is_constrained and not _GO_VERSION.fullmatch(condition := built[1].strip()):
                is_constrained, is_off = True, condition in ("ignore", "never", "false")
                marks += (Mark("skipped" if is_off else "skipped on a condition", line_of(node), "the file"),)
        elif node.type in ("function_declaration", "method_declaration"):
            name, body = part(node, "name"), node.child_by_field_name("body")
            owner = re.findall(r"\w+", part(node, "receiver"))[-1:]
            is_test = bool(_TEST_NAME.match(name)) or (name.startswith("Example") and _has_output(body))
            if not name.startswith("Benchmark"):
                yield Site((*owner, name), node, body, _inspect, is_test=is_test, marks=marks if is_test else ())


def _has_output(body: Node | None) -> bool:
    return bool(re.search(r"(?i)// ?(?:unordered )?output:", text_of(body)))


def _inspect(site: Site) -> Facts:
    facts = Facts()
    if site.name == ("TestMain",) and not re.search(r"\.Run\(|[(,]\s*m[,)]", text_of(site.body)):
        facts.marks.append(Mark("skipped", line_of(site.node), "the package"))
    # What can fail the test: each `t *testing.T`, a suite, and what testify makes of them.
    signature = text_of(site.node)
    asserters = {
        "t",
        "assert",
        "require",
        "is",
        "qt",
        *re.findall(r"(\w+) \*?(?:testing\.\w+|(?:check\.)?C\b)", signature),
    }
    asserters.update(re.findall(r"(\w+) :?= (?:assert|require|is|qt)\.New\(", signature))
    asserters.update(re.findall(r"(\w+) \*?\w*(?:Suite|Test|Tester)[,)]", signature))
    subtests: list[tuple[int, str]] = []
    last_called = ""
    for node, is_conditional in reachable(site.body):
        if node.type in ("short_var_declaration", "assignment_statement") and part(node, "left").endswith("err"):
            last_called = part(node, "right").partition("(")[0]
        if node.type != "call_expression":
            continue
        *owners, name = part(node, "function").split(".")
        arguments = items_of(node.child_by_field_name("arguments"))
        is_asserter = bool(owners) and (owners[0] in asserters or owners[-1] in ("t", "T", "T()"))
        if is_asserter and name == "Run" and arguments:
            subtests.append((node.end_byte, text_of(arguments[0]).strip('"`')))
        elif is_asserter and name in ("Skip", "Skipf", "SkipNow"):
            owner = next((title for end, title in reversed(subtests) if node.start_byte < end), "")
            facts.marks.append(Mark("skipped on a condition" if is_conditional else "skipped", line_of(node), owner))
        elif _asserts(owners, name, is_asserter, arguments, asserters):
            if not is_vacuous([each for each in arguments if text_of(each) not in asserters]):
                facts.assertions.append(squeezed(node))
                facts.guards += [re.escape(f"{last_called}(")] if last_called and _is_guard(node, name) else []
                facts.implied += name.startswith(("ErrorContains", "EqualError", "ErrorIs", "ErrorAs"))
        elif not owners or is_asserter or CHECKING_NAME.match(name) or asserters & set(map(text_of, arguments)):
            facts.calls.append((name, squeezed(node)))
    return facts


def _asserts(owners: list[str], name: str, is_asserter: bool, arguments: list[Node], asserters: set[str]) -> bool:
    if owners in (["assert"], ["require"]) or owners[-1:] in (["Require()"], ["Assert()"]):
        return name != "New"
    is_given_one = any(text_of(first) in asserters for first in arguments[:1])
    is_known = name in _FAILING or _ASSERTING.fullmatch(name.removesuffix("f"))
    return bool(
        is_known and (is_asserter or is_given_one) and (arguments or name.startswith("Fail") or owners == ["t"])
    )


def _is_guard(call: Node, name: str) -> bool:
    """`if err != nil { t.Fatal(err) }`"""
    node: Node | None = call
    for _ in range(4):
        if (node := node and node.parent) and node.type == "if_statement":
            return part(node, "condition") == "err != nil"
    return name in ("NoError", "Nil") and "err" in text_of(call)
