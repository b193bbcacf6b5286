"""What a test runner's configuration leaves out."""

import json
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from vibelang.ecosystems import SCRIPT_SUFFIXES, name_of
from vibelang.ecosystems.manifests import each, strings, table
from vibelang.ecosystems.settings import read_ini
from vibelang.ecosystems.shell import simple_commands

_JAVASCRIPT_KEYS = {
    *("testPathIgnorePatterns", "modulePathIgnorePatterns", "testNamePattern", "exclude", "ignore", "testIgnore"),
    *("grep", "fgrep", "grepInvert", "excludeSpecPattern"),
}
_JAVASCRIPT_FLAGS = {f"--{key}" for key in _JAVASCRIPT_KEYS}
_FLAGS = {
    "pytest": {"--ignore", "--ignore-glob", "--deselect", "-k", "-m"},
    "jest": {*_JAVASCRIPT_FLAGS, "-t"},
    "vitest": {*_JAVASCRIPT_FLAGS, "-t"},
    "mocha": {*_JAVASCRIPT_FLAGS, "-g", "-f"},
    "playwright": {"--grep", "-g", "--grep-invert"},
    "node": {"--test-skip-pattern", "--test-name-pattern"},
}
_RUNS_NOTHING = {"--collect-only", "--co", "--setup-only", "--setup-plan", "--listTests", "--dry-run", "--test-only"}
_NOT_ABOUT_TESTS = {"coverage", "optimizeDeps", "deps", "build", "watch", "server", "plugins", "typecheck", "benchmark"}
_HOLDS_NO_TESTS = (
    r"(?:<rootDir>|[\W_])*(?:node_modules|dist|build|git|venv|tox|next|egg|egg-info|coverage|pycache)?[\W_]*"
)


def exclusions(path: str, text: str, before: str = "") -> set[tuple[str, str]]:
    """Each as a setting and one of its values. Raises ValueError if the file does not parse.

    A script such as `test:unit` counts only if the text `before` has it too: a new one takes nothing away.
    """
    return {(key, value) for key, value in _exclusions(path, text, before) if not _is_harmless(key, value)}


def _is_harmless(key: str, value: str) -> bool:
    is_about_paths = re.search("(?i)ignore|exclude|norecurse|files", key)
    return bool(is_about_paths and re.search("[a-z]", value) and re.fullmatch(_HOLDS_NO_TESTS, value))


def pytest_options(path: str, text: str) -> dict[str, Any]:
    name = name_of(path).removeprefix(".")
    if name in ("pytest.ini", "tox.ini", "setup.cfg"):
        return read_ini(text).get("tool:pytest" if name == "setup.cfg" else "pytest", {})
    if name == "pyproject.toml":
        options = table(tomllib.loads(text), "tool", "pytest")
        return options | table(options, "ini_options")
    return table(tomllib.loads(text), "pytest") if name == "pytest.toml" else {}


def words_of(value: object) -> list[str]:
    """pytest takes a list, or one string of words."""
    if not isinstance(value, str):
        return list(strings(value))
    return [word for words in simple_commands(value) for word in words]


def _exclusions(path: str, text: str, before: str) -> Iterator[tuple[str, str]]:
    name = name_of(path).removeprefix(".")
    options = pytest_options(path, text)
    yield from _from_flags("pytest", words_of(options.get("addopts")))
    yield from (("norecursedirs", folder) for folder in words_of(options.get("norecursedirs")))
    for key, usual in (("python_functions", "test_any"), ("python_classes", "TestAny")):
        if key in options and not any(fnmatchcase(usual, f"{each}*") for each in words_of(options[key])):
            yield key, ""
    if name == "conftest.py":
        yield from _from_conftest(text)
    elif name == "tox.ini":
        yield from _from_commands([section.get("commands", "") for section in read_ini(text).values()])
    elif name == "package.json":
        document = table(json.loads(text))
        scripts = table(document, "scripts")
        keys = (key for key in scripts if key == "test" or (key.startswith("test") and f'"{key}"' in before))
        yield from _from_commands([scripts[key] for key in keys])
        if settings := [document[runner] for runner in ("jest", "mocha") if runner in document]:
            yield from _from_object(json.dumps(settings))
        files = strings(table(document, "ava").get("files"))
        yield from (("files", pattern) for pattern in files if pattern.startswith("!"))
    elif name.startswith(("jest.config", "vitest.", "playwright.", "cypress.", "karma.", "mocharc", "vite.config")):
        if name.endswith((*SCRIPT_SUFFIXES, ".json", ".jsonc")):
            yield from _from_object(text if name.endswith(SCRIPT_SUFFIXES) else f"({text}\n)", name.startswith("vite."))
    elif name.startswith("ava.config."):
        yield from (("files", pattern) for pattern in re.findall(r"""["'](![^"'\n]+)["']""", text))
    elif name == "Cargo.toml":
        yield from _from_cargo(tomllib.loads(text))
    elif name == "nextest.toml":
        profiles = map(table, table(tomllib.loads(text), "profile").values())
        yield from (("default-filter", value) for each in profiles for value in strings(each.get("default-filter")))


def _from_commands(commands: list[object]) -> Iterator[tuple[str, str]]:
    for words in (words for command in strings(commands) for words in simple_commands(command)):
        if runner := next((word for word in _FLAGS if word in words), None):
            yield from _from_flags(runner, words[words.index(runner) + 1 :])


def _from_flags(runner: str, words: list[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag in _FLAGS[runner]:
            yield flag, value if equals else following
        elif word[:2] in _FLAGS[runner]:
            yield word[:2], word[2:]
        elif word in _RUNS_NOTHING:
            yield word, ""


def _from_conftest(text: str) -> Iterator[tuple[str, str]]:
    if "collect" not in text:
        return
    from vibelang.ecosystems.source import parse, part, text_of, walk

    for node in walk(parse("python", text)):
        target = (part(node, "left") or part(node, "function")).partition(".")[0]
        if target in ("collect_ignore", "collect_ignore_glob") and node.type != "comparison_operator":
            values = [text_of(each) for each in walk(node) if each.type == "string_content"]
            yield from ((target, value) for value in values)
        elif node.type == "function_definition" and part(node, "name") == "pytest_ignore_collect":
            yield "pytest_ignore_collect", ""
        elif node.type == "function_definition" and part(node, "name") == "pytest_collection_modifyitems":
            drops = (
                r"\bmark\.(?:skip|xfail)\w*|\bitems\.(?:remove|pop|clear)|\bdel items|\bitems\[:\] = (?!sorted|list)"
            )
            yield from (
                ("pytest_collection_modifyitems", found.strip(" =")) for found in re.findall(drops, text_of(node))
            )


def _from_object(text: str, only_under_test: bool = False) -> Iterator[tuple[str, str]]:
    from vibelang.ecosystems.source import ancestors, items_of, parse, part, text_of, walk

    for node in walk(parse("typescript", text)):
        if node.type == "pair" and (key := part(node, "key").strip("\"'")) in _JAVASCRIPT_KEYS:
            above = {part(outer, "key").strip("\"'") for outer in ancestors(node)}
            if above.isdisjoint(_NOT_ABOUT_TESTS) and ("test" in above or not only_under_test):
                value = node.named_children[-1]
                listed = items_of(value) if value.type == "array" else [value]
                yield from ((key, text_of(item).strip("\"'`")) for item in listed if item.type != "spread_element")


def _from_cargo(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for kind in ("lib", "test"):
        for target in map(table, each(document.get(kind))):
            yield from (
                (f"{key} = false", f"{kind} {target.get('name', '')}".strip())
                for key in ("test", "doctest")
                if target.get(key) is False
            )
