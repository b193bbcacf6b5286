"""Recognising a project: its test command, what prepares a fresh workspace, and where its code is."""

import os
import re
from collections.abc import Iterable

from vibelang.scaffold.findings import Folder, Project
from vibelang.scaffold.node import node
from vibelang.scaffold.python import python

_CODE = ("src", "lib", "app", "tests", "test")
_PIPELINES = (".gitlab-ci.yml", ".circleci", "Jenkinsfile", "azure-pipelines.yml")


def recognise(root: str) -> Project:
    """It only reads files: nothing of the project is run. A Makefile's `test` target is the project's own word."""
    folder = Folder(root)
    found = [project for kind in (python, node, _go, _rust) if (project := kind(folder))]
    targets = _make_targets(folder)
    test = "make test" if "test" in targets else _joined(project.test for project in found)
    return Project(
        kinds=_each(project.kinds for project in found) + (("Make",) if targets else ()),
        test=test or ("make check" if "check" in targets else None),
        setup=_joined(project.setup for project in found),
        allow=_each([*(project.allow for project in found), folder.trees(*_CODE)]),
        forbid=_each([(".github/**", "**/.env"), folder.existing(*_PIPELINES), *(project.forbid for project in found)]),
    )


def _go(folder: Folder) -> Project | None:
    if not folder.has("go.mod"):
        return None
    return Project(
        ("Go",), "go test ./...", "go mod download", ("**/*.go", "**/testdata/**"), folder.existing("go.sum")
    )


def _rust(folder: Folder) -> Project | None:
    if not folder.has("Cargo.toml"):
        return None
    is_workspace = "workspace" in folder.toml("Cargo.toml")
    test = "cargo test --workspace" if is_workspace else "cargo test"
    allow = ("**/*.rs",) if is_workspace else ("src/**", "tests/**")
    return Project(("Rust",), test, "cargo fetch", allow, folder.existing("Cargo.lock"))


def _make_targets(folder: Folder) -> set[str]:
    name = next((name for name in ("GNUmakefile", "makefile", "Makefile") if name in os.listdir(folder.root)), None)
    rules = re.findall(r"(?m)^([^\s#:=][^#:=\n]*)::?(?![:=])", folder.text(name)) if name else []
    return {target for rule in rules for target in rule.split()}


def _joined(commands: Iterable[str | None]) -> str | None:
    return " && ".join(filter(None, commands)) or None


def _each(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
