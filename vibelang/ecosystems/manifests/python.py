"""pyproject.toml, Pipfile, setup.cfg, setup.py and requirements files."""

import tomllib
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name

from vibelang.ecosystems import name_of
from vibelang.ecosystems.manifests import Dependency, Manifest, address, each, strings, table
from vibelang.ecosystems.manifests.requirements import located, read_requirements, requirement


def key(name: str) -> str:
    return canonicalize_name(name)


def read(path: str, text: str) -> Manifest:
    match name_of(path).lower():
        case "pyproject.toml":
            return _pyproject(tomllib.loads(text))
        case "pipfile":
            return _pipfile(tomllib.loads(text))
        case "setup.cfg" | "setup.py":
            from vibelang.ecosystems.manifests.setuptools import read_setup

            return read_setup(path, text)
    return read_requirements(text)


def _pyproject(document: dict[str, Any]) -> Manifest:
    poetry, uv = table(document, "tool", "poetry"), table(document, "tool", "uv")
    found = [requirement(written) for listed in _requirement_lists(document) for written in strings(listed)]
    tables = [table(poetry, "dependencies"), table(poetry, "dev-dependencies"), table(uv, "sources")]
    tables += (table(group, "dependencies") for group in table(poetry, "group").values())
    found += (dependency for named in tables for dependency in _named(named) if dependency.name != "python")
    # To pin the version of a package that another one needs is not to declare it.
    found += (each for each in map(requirement, strings(uv.get("override-dependencies"))) if each.source or each.folder)
    indexes = [*each(poetry.get("source")), *each(uv.get("index")), *each(table(document, "tool", "pdm").get("source"))]
    urls = [*(table(index).get("url") for index in indexes), uv.get("index-url"), *each(uv.get("extra-index-url"))]
    dynamic = table(document, "tool", "setuptools", "dynamic")
    files = [table(dynamic, "dependencies"), *table(dynamic, "optional-dependencies").values()]
    return Manifest(
        found,
        next(strings(table(document, "project").get("name") or poetry.get("name")), None),
        [address(url) for url in urls if url],
        includes=[name for listed in files for name in strings(table(listed).get("file"))],
    )


def _requirement_lists(document: dict[str, Any]) -> Iterator[object]:
    tool = table(document, "tool")
    yield table(document, "build-system").get("requires")
    yield table(document, "project").get("dependencies")
    yield from table(document, "project", "optional-dependencies").values()
    yield from table(document, "dependency-groups").values()
    yield table(tool, "uv").get("dev-dependencies")
    yield from table(tool, "pdm", "dev-dependencies").values()
    yield table(tool, "flit", "metadata").get("requires")
    yield from table(tool, "flit", "metadata", "requires-extra").values()
    for environment in map(table, table(tool, "hatch", "envs").values()):
        yield from (environment.get("dependencies"), environment.get("extra-dependencies"))


def _pipfile(document: dict[str, Any]) -> Manifest:
    categories = (name for name in document if name not in ("source", "requires", "scripts", "pipenv"))
    found = [dependency for name in categories for dependency in _named(table(document, name))]
    registries = [address(table(source).get("url")) for source in each(document.get("source"))]
    return Manifest(found, registries=registries, spells_out_registry=True)


def _named(specs: dict[str, Any]) -> Iterator[Dependency]:
    """Poetry, uv and Pipenv give each name a version, a table, or several tables."""
    for name, listed in specs.items():
        for spec in each(listed):
            options = spec if isinstance(spec, dict) else {}
            if "git" in options:
                yield Dependency(name, address(options["git"]))
            elif place := options.get("url") or options.get("file") or options.get("path"):
                yield located(name, str(place))
            else:
                index = options.get("source") or options.get("index") or "pypi"
                yield Dependency(name, "" if str(index).lower() == "pypi" else f"index {index}")
