"""go.mod"""

import re
from collections.abc import Iterator

from vibelang.ecosystems.manifests import Dependency, Manifest

_TOKEN = re.compile(r'//.*|"(?:[^"\\]|\\.)*+"|`[^`]*+`|[()]|=>|(?:(?!//|=>)[^\s()])++')
_UNRELATED = {"go", "toolchain", "godebug", "exclude", "retract", "tool", "ignore"}


def key(name: str) -> str:
    """A new major version has another path, and is still a version."""
    return re.sub(r"\.v\d+$" if name.startswith("gopkg.in/") else r"/v\d+$", "", name)


def read(path: str, text: str) -> Manifest:
    manifest = Manifest()
    for number, verb, words in _directives(text):
        match verb, words:
            case "module", [name]:
                manifest.provides = name
            case "require", [name, _]:
                manifest.dependencies.append(Dependency(name))
            case "replace", [name, "=>", target, *_] | [name, _, "=>", target, *_]:
                if target.startswith((".", "/")):
                    manifest.dependencies.append(Dependency(name, folder=target))
                elif key(target) != key(name):
                    manifest.dependencies.append(Dependency(name, key(target)))
            case _ if verb not in _UNRELATED:
                raise ValueError(f"line {number} is no valid directive")
    return manifest


def _directives(text: str) -> Iterator[tuple[int, str, list[str]]]:
    block = None
    for number, line in enumerate(text.split("\n"), 1):
        words = [word.strip('"`') for word in _TOKEN.findall(line) if not word.startswith("//")]
        if not words or words[1:] == ["(", ")"]:
            continue
        if block and words == [")"]:
            block = None
        elif block:
            yield number, block, words
        elif words[1:] == ["("]:
            block = words[0]
        else:
            yield number, words[0], words[1:]
    if block:
        raise ValueError(f"`{block} (` is never closed")
