"""package.json"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from vibelang.ecosystems.manifests import Dependency, Manifest, address, strings, table

_SECTIONS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}


def key(name: str) -> str:
    return name


def read(path: str, text: str) -> Manifest:
    document = table(json.loads(text))
    found = [_dependency(name, spec) for section in _SECTIONS for name, spec in table(document, section).items()]
    for overrides in (("overrides",), ("resolutions",), ("pnpm", "overrides")):
        # To pin the version of a package that another one needs is not to declare it.
        found += (each for each in _overrides(table(document, *overrides)) if each.source or each.folder)
    workspaces = document.get("workspaces")
    members = workspaces.get("packages") if isinstance(workspaces, dict) else workspaces
    return Manifest(found, next(strings(document.get("name")), None), members=list(strings(members)))


def _overrides(overrides: dict[str, Any], parent: str = "") -> Iterator[Dependency]:
    for selector, spec in overrides.items():
        named = re.search(r"((?:@[^/@>]+/)?[^/@>]+)(?:@[^/]*)?$", selector[-300:])
        name = named[1] if named and selector != "." else parent
        yield from _overrides(spec, name) if isinstance(spec, dict) else [_dependency(name, spec)]


def _dependency(name: str, spec: object) -> Dependency:
    if not isinstance(spec, str):
        raise ValueError(f"the version of `{name}` is not a string")
    protocol, _, rest = spec.strip().partition(":")
    if protocol == "patch":  # Yarn's, of the package that follows
        package, _, version = unquote(rest.partition("#")[0])[1:].partition("@")
        return _dependency(name, version if rest[:1] + package == name else f"npm:{rest[:1]}{package}")
    if protocol in ("npm", "jsr"):
        package = rest[:1] + rest[1:].partition("@")[0]
        is_same = protocol == "npm" and (package == name or re.match(r"[\d^~<>=*]", package))
        return Dependency(name, "" if is_same else f"{protocol}:{package}")
    if protocol == "workspace":
        return Dependency(name, folder=".")
    if protocol in ("file", "link", "portal") or spec.startswith((".", "/", "~/")):
        return Dependency(name, folder=rest or spec)
    if protocol == "catalog" or not (rest or "/" in spec):
        return Dependency(name)
    if not rest or protocol in _HOSTS:
        return Dependency(name, address(f"{_HOSTS.get(protocol, _HOSTS['github'])}/{rest or spec}"))
    return Dependency(name, address(spec))
