"""Each `### Example: NAME` of spec/ is a test. spec/README.md says what its blocks mean."""

import json
import shlex

import pytest
from markdown_it import MarkdownIt

from tests.sandbox import PROJECT, VIBEFILE
from vibelang.compiler.slug import slug_of
from vibelang.compiler.vibefile import all_errors, compile_bytes
from vibelang.model.plan import plan_json
from vibelang.patterns import PatternSet

BLOCKS = {
    "vibe",
    "json plan",
    "text slugs",
    "text errors",
    "text matches",
    "sh before",
    "sh work",
    "sh verify",
    "json verdict",
}


def examples():
    for page in sorted((PROJECT / "spec").glob("*.md")):
        tokens = MarkdownIt().parse(page.read_text())
        blocks = None
        for token, following in zip(tokens, [*tokens[1:], None], strict=True):
            if token.type == "heading_open":
                blocks = {} if following.content.startswith("Example: ") else None
                if blocks is not None:
                    name = slug_of(following.content.removeprefix("Example: "))
                    yield pytest.param(blocks, f"spec/{page.name}:{token.map[0] + 1}", id=f"{page.stem}/{name}")
            elif token.type == "fence" and blocks is not None:
                blocks[token.info] = token.content


@pytest.mark.parametrize(("blocks", "place"), list(examples()))
def test_example(blocks, place, box):
    assert blocks.keys() <= BLOCKS, place
    checks = [check for name, check in EXPECTATIONS.items() if name in blocks]
    assert checks, f"{place} expects nothing"
    for check in checks:
        check(blocks, place, box)


def compiled(blocks):
    file = compile_bytes("example.vibe", blocks["vibe"].encode())
    return file, all_errors([file], tuple)


def check_plan(blocks, place, box):
    file, errors = compiled(blocks)
    assert not errors, place
    plan, wanted = json.loads(plan_json(file.changes[0].plan))["plan"], json.loads(blocks["json plan"])
    assert {key: plan.get(key) for key in wanted} == wanted, place


def check_slugs(blocks, place, box):
    for line in blocks["text slugs"].splitlines():
        title, slug = line.split(" -> ")
        assert slug_of(title.strip()) == slug.strip(), place


def check_errors(blocks, place, box):
    found = [f"{error.place.partition(':')[2]} {error.message}" for error in compiled(blocks)[1]]
    assert found == blocks["text errors"].splitlines(), place


def check_matches(blocks, place, box):
    for line in blocks["text matches"].splitlines():
        pattern, verb, path = line.split()
        assert (path in PatternSet([pattern])) == {"matches": True, "misses": False}[verb], f"{place}: {line}"


def check_verdict(blocks, place, box):
    box.start(blocks.get("vibe"))
    if "sh before" in blocks:
        box.commit(blocks["sh before"])
    box.sh(f"git switch -qc work\n{blocks['sh work']}")
    _, *arguments = shlex.split(blocks.get("sh verify", f"vibe verify {VIBEFILE}"))
    answer = box.vibe(*arguments, "--json", status=None)
    found = dict(answer.json)
    if answer.status != 2:
        found.update(checks=answer.checks, violations=answer.violations, notices=answer.notices)
    wanted = json.loads(blocks["json verdict"])
    assert json.loads(json.dumps({key: found.get(key) for key in wanted})) == wanted, f"{place}\n{answer.text}"


EXPECTATIONS = {
    "json plan": check_plan,
    "text slugs": check_slugs,
    "text errors": check_errors,
    "text matches": check_matches,
    "json verdict": check_verdict,
}
