"""A Gemfile or a gemspec. They are programs, so only what they spell out is known."""

from collections.abc import Iterator

from tree_sitter import Node

from vibelang.ecosystems.manifests import Dependency, Manifest, address
from vibelang.ecosystems.source import ancestors, first_error, items_of, parse, part, text_of, walk

_DECLARING = {"gem", "add_dependency", "add_runtime_dependency", "add_development_dependency"}
_PLACES = ("git", "github", "source", "path")


def key(name: str) -> str:
    return name


def read(path: str, text: str) -> Manifest:
    root = parse("ruby", text)
    if line := first_error(root):
        raise ValueError(f"line {line} is not Ruby")
    manifest = Manifest(spells_out_registry=True)
    for node in walk(root):
        if node.type == "assignment" and part(node, "left").endswith(".name"):
            manifest.provides = manifest.provides or _literal(node.named_children[-1])
        elif node.type == "call" and (arguments := _arguments(node)):
            if part(node, "method") in _DECLARING:
                manifest.dependencies += (_dependency(name, node) for name in _names(arguments[0]))
            elif part(node, "method") == "source" and not node.child_by_field_name("block"):
                manifest.registries.append(address(_literal(arguments[0])))
            elif part(node, "method") == "new" and part(node, "receiver") == "Gem::Specification":
                manifest.provides = _literal(arguments[0])
    return manifest


def _names(argument: Node) -> list[str]:
    """`%w[a b].each { |name| gem name }` declares both."""
    if argument.type == "identifier":
        for call in ancestors(argument):
            if (items := call.child_by_field_name("receiver")) and items.type in ("array", "string_array"):
                return [_literal(item) for item in items.named_children]
    return [_literal(argument)]


def _dependency(name: str, call: Node) -> Dependency:
    for kind, place in _places(call):
        if kind == "path":
            return Dependency(name, folder=place)
        return Dependency(name, address(f"github.com/{place}" if kind == "github" else place))
    return Dependency(name)


def _places(call: Node) -> Iterator[tuple[str, str]]:
    """From its own options, then from the blocks around it."""
    for pair in _arguments(call):
        if pair.type == "pair" and (kind := _literal(pair.named_children[0])) in _PLACES:
            yield kind, _literal(pair.named_children[-1])
    for outer in ancestors(call):
        if (kind := part(outer, "method")) in _PLACES and (arguments := _arguments(outer)):
            yield kind, _literal(arguments[0])


def _arguments(call: Node) -> list[Node]:
    return items_of(call.child_by_field_name("arguments"))


def _literal(node: Node) -> str:
    if part(node, "method") == "freeze":
        node = node.named_children[0]
    return "".join(map(text_of, node.named_children)) if node.type == "string" else text_of(node).removeprefix(":")
