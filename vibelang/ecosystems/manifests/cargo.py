"""Cargo.toml"""

import tomllib
from typing import Any

from vibelang.ecosystems.manifests import Dependency, Manifest, address, strings, table

_SECTIONS = ("dependencies", "dev-dependencies", "dev_dependencies", "build-dependencies", "build_dependencies")


def key(name: str) -> str:
    return name.lower().replace("_", "-")


def read(path: str, text: str) -> Manifest:
    document = tomllib.loads(text)
    owners = [document, table(document, "workspace"), *table(document, "target").values()]
    sections = [table(owner, section) for owner in owners for section in _SECTIONS]
    sections += [*map(table, table(document, "patch").values()), table(document, "replace")]
    found = [
        _dependency(name.partition(":")[0], {} if isinstance(spec, str) else table(section, name))
        for section in sections
        for name, spec in section.items()
        if not (isinstance(spec, dict) and spec.get("workspace"))  # the workspace's own manifest declares it
    ]
    return Manifest(found, next(strings(table(document, "package").get("name")), None))


def _dependency(name: str, spec: dict[str, Any]) -> Dependency:
    package = str(spec.get("package", name))
    source = (
        f"crate {package}" if key(package) != key(name) else "",
        address(spec["git"]) if "git" in spec else "",
        f"registry {spec['registry']}" if "registry" in spec else "",
    )
    return Dependency(name, " at ".join(filter(None, source)), next(strings(spec.get("path")), None))
