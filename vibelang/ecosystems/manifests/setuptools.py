"""setup.cfg, and what a setup.py spells out."""

from collections.abc import Iterator
from contextlib import suppress

from tree_sitter import Node

from vibelang.ecosystems.manifests import Manifest
from vibelang.ecosystems.manifests.requirements import read_requirements, requirement
from vibelang.ecosystems.settings import read_ini
from vibelang.ecosystems.source import first_error, parse, part, text_of, walk

_LISTS = ("install_requires", "setup_requires", "tests_require", "extras_require")
_COLLECTIONS = (
    "list",
    "tuple",
    "set",
    "dictionary",
    "binary_operator",
    "list_splat",
    "argument_list",
    "parenthesized_expression",
)


def read_setup(path: str, text: str) -> Manifest:
    return _from_program(text) if path.lower().endswith(".py") else _from_settings(text)


def _from_settings(text: str) -> Manifest:
    sections = read_ini(text)
    lists = [sections.get("options", {}).get(name, "") for name in _LISTS]
    lists += sections.get("options.extras_require", {}).values()
    # A list on one line is separated by semicolons.
    spelt = (each if "\n" in each else each.replace(";", "\n") for each in lists if not each.startswith("file:"))
    manifest = read_requirements("\n".join(line for each in spelt for line in each.split("\n") if not _is_marker(line)))
    manifest.includes += (name.strip() for each in lists if each.startswith("file:") for name in each[5:].split(","))
    manifest.provides = sections.get("metadata", {}).get("name")
    return manifest


def _is_marker(line: str) -> bool:
    return line.strip().startswith(("python_", "sys_", "platform_", "os_")) and ('"' in line or "'" in line)


def _from_program(text: str) -> Manifest:
    root = parse("python", text)
    if line := first_error(root):
        raise ValueError(f"line {line} is not Python")
    values: dict[str, list[Node]] = {}
    arguments = []
    for node in walk(root):
        if node.type in ("assignment", "augmented_assignment"):
            values.setdefault(part(node, "left").partition("[")[0], []).append(node.named_children[-1])
        elif node.type == "call" and part(node, "function").endswith((".append", ".extend")):
            values.setdefault(part(node, "function").rpartition(".")[0], []).extend(node.named_children[-1:])
        elif node.type == "pair" and (key := part(node, "key").strip("\"'")) in _LISTS:
            arguments.append((key, node.named_children[-1]))
        elif node.type == "call" and part(node, "function").endswith(("setup", "dict")):
            named = (each for each in node.named_children[-1].named_children if each.type == "keyword_argument")
            arguments += [(part(each, "name"), each.named_children[-1]) for each in named]
    manifest = Manifest()
    for name, value in arguments:
        if name == "name":
            manifest.provides = next(_strings(value, dict(values)), None)
        elif name in _LISTS:
            for written in _strings(value, dict(values)):
                with suppress(ValueError):  # a piece of one that the program puts together
                    manifest.dependencies.append(requirement(written))
    return manifest


def _strings(start: Node, unvisited: dict[str, list[Node]]) -> Iterator[str]:
    pending = [start]
    while pending:
        node = pending.pop()
        if node.type in ("string", "concatenated_string"):
            yield "".join(text_of(each) for each in walk(node) if each.type in ("string_content", "interpolation"))
        elif node.type == "identifier":
            pending += unvisited.pop(text_of(node), ())
        elif node.type in ("pair", "keyword_argument"):
            pending.append(node.named_children[-1])
        elif node.type == "conditional_expression":
            pending += (node.named_children[0], node.named_children[-1])
        elif node.type == "call" and part(node, "function") == "dict":
            pending += node.named_children[-1:]
        elif node.type in _COLLECTIONS:
            pending += node.named_children
