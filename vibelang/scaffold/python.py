"""Recognising a Python project. Its `setup` always installs into the workspace, never into the user's environment."""

import configparser
import os
from contextlib import suppress
from glob import glob

from vibelang.scaffold.findings import Folder, Project

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
_REQUIREMENTS = (
    *("requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt"),
    *("requirements-test.txt", "test-requirements.txt", "requirements/dev.txt", "requirements/test.txt"),
)
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
_FOR_TESTS = ("test", "tests", "testing", "dev")
# Poetry, PDM and Pipenv install into whichever environment is active.
_ACTIVATE = "python3 -m venv .venv && . .venv/bin/activate"


def python(folder: Folder) -> Project | None:
    if not folder.has(*_MANIFESTS):
        return None
    runner = _runner(folder)
    if managed := _manager(folder):
        test, setup = f"{managed[0]} python {runner}", managed[1]
    else:
        own = next((name for name in (".venv", "venv") if folder.has(f"{name}/bin/python")), None)
        test, setup = f"{f'{own}/bin/python' if own else 'python3'} {runner}", _pip(folder, own or ".venv", runner)
    packages = sorted(
        name for name in os.listdir(folder.root) if name.isidentifier() and folder.has(f"{name}/__init__.py")
    )
    allow = folder.trees("src", *(name for name in packages if name not in _FOR_TESTS)) or ("*.py",)
    return Project(("Python",), test, setup, allow, folder.existing(*_LOCKS))


def _runner(folder: Folder) -> str:
    """What follows `python`."""
    mentions = (folder.text(name) for name in (*_MANIFESTS, *_REQUIREMENTS, "tox.ini"))
    if folder.has("pytest.ini", "conftest.py", "tests/conftest.py") or any("pytest" in text for text in mentions):
        return "-m pytest -q"
    if folder.has("manage.py"):
        return "manage.py test"
    for place in ("tests", "test", "."):
        if names := glob(f"{place}/test*.py", root_dir=folder.root):
            texts = [folder.text(name) for name in names]
            if all("unittest" in text and "TestCase" in text and "pytest" not in text for text in texts):
                is_found = place == "." or folder.has(f"{place}/__init__.py")
                return "-m unittest" if is_found else f"-m unittest discover -s {place}"
            break
    return "-m pytest -q"


def _manager(folder: Folder) -> tuple[str, str] | None:
    """How to run a command in the project's environment, and how to make that."""
    if folder.has("uv.lock"):
        extra = _first_for_tests(_extras(folder))
        flags = f" --extra {extra}" if extra else ""
        return f"uv run{flags}", f"uv sync{flags}"
    if folder.has("poetry.lock") or folder.toml("pyproject.toml", "tool", "poetry"):
        return "poetry run", f"{_ACTIVATE} && poetry install"
    if folder.has("pdm.lock"):
        return "pdm run", f"{_ACTIVATE} && pdm install"
    if folder.has("Pipfile"):
        return "pipenv run", f"{_ACTIVATE} && pipenv install --dev"
    return None


def _pip(folder: Folder, environment: str, runner: str) -> str:
    wanted = [f"-r {name}" for name in folder.existing(*_REQUIREMENTS)]
    if folder.has("setup.py") or {"project", "build-system"} & folder.toml("pyproject.toml").keys():
        extra = _first_for_tests(_extras(folder))
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    install = f"{environment}/bin/python -m pip install -q"
    commands = [f"python3 -m venv {environment}"]
    if group := _first_for_tests(list(folder.toml("pyproject.toml", "dependency-groups"))):
        commands.append(f"{install} 'pip>=25.1'")  # the first with `--group`
        wanted.append(f"--group {group}")
    if "pytest" in runner:
        wanted.append("pytest")
    return " && ".join([*commands, " ".join([install, *wanted])] if wanted else commands)


def _extras(folder: Folder) -> list[str]:
    extras = list(folder.toml("pyproject.toml", "project", "optional-dependencies"))
    with suppress(configparser.Error):
        settings = configparser.RawConfigParser()
        settings.read_string(folder.text("setup.cfg"))
        extras += settings.options("options.extras_require")
    return extras


def _first_for_tests(names: list[str]) -> str | None:
    return next((name for name in _FOR_TESTS if name in names), None)
