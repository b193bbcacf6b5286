"""The parts of a manifest that steer a test runner or a linter."""

import json
import tomllib
from typing import Any

from vibelang.ecosystems import name_of
from vibelang.ecosystems.manifests import table

_NPM_KEYS = ("scripts", "jest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig", "eslintIgnore", "prettier", "xo")
_PYTHON_TOOLS = (
    *("pytest", "coverage", "tox", "ruff", "mypy", "pyright", "basedpyright", "ty", "pylint", "flake8", "pycodestyle"),
    *("black", "isort", "bandit", "importlinter", "poe", "taskipy"),
)


def read_ini(text: str) -> dict[str, dict[str, str]]:
    from configparser import ConfigParser, Error

    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(text, "it")
    except (Error, AttributeError) as error:  # the latter for a continued line after a key without a value
        raise ValueError(" ".join(str(error).split())) from None
    return {name: {key: value or "" for key, value in parser[name].items()} for name in parser.sections()}


def steering_parts(path: str, text: str) -> dict[str, Any]:
    """By the name that a person knows each by. Raises ValueError if the file does not parse."""
    parts: dict[str, Any] = {}
    match name_of(path):
        case "package.json" | "composer.json":
            document = table(json.loads(text))
            parts = {key: document.get(key) for key in _NPM_KEYS}
        case "pyproject.toml":
            tool = table(tomllib.loads(text), "tool")
            parts = {f"tool.{name}": tool.get(name) for name in _PYTHON_TOOLS}
            parts["tool.pdm.scripts"] = table(tool, "pdm", "scripts")
            for name, environment in table(tool, "hatch", "envs").items():
                parts[f"tool.hatch.envs.{name}.scripts"] = table(environment, "scripts")
        case "Pipfile":
            parts = {"scripts": table(tomllib.loads(text), "scripts")}
        case "setup.cfg":
            sections = read_ini(text).items()
            parts = {name: keys for name, keys in sections if name.removeprefix("tool:").startswith(_PYTHON_TOOLS)}
        case "Cargo.toml":
            document = tomllib.loads(text)
            parts = {"lints": table(document, "lints"), "workspace.lints": table(document, "workspace", "lints")}
            parts["profile.test"] = table(document, "profile", "test")
        case "pom.xml":
            parts = _maven_parts(text)
        case name if name.startswith("vite.config."):
            from vibelang.ecosystems.source import parse, part, walk

            pairs = (node for node in walk(parse("typescript", text)) if part(node, "key") == "test")
            parts = {"test": [part(pair, "value").split() for pair in pairs]}
    return {name: value for name, value in parts.items() if value}


def _maven_parts(text: str) -> dict[str, Any]:
    from vibelang.ecosystems.manifests.maven import parse

    project = parse(text)
    switches = ("skipTests", "maven.test.skip", "maven.test.failure.ignore")
    parts: dict[str, Any] = {name: project.findtext(f"{{*}}properties/{{*}}{name}") for name in switches}
    for plugin in project.iterfind(".//{*}plugin"):
        if (name := plugin.findtext("{*}artifactId", "")) in ("maven-surefire-plugin", "maven-failsafe-plugin"):
            settings = plugin.iterfind(".//{*}configuration//*")
            parts.setdefault(name, []).extend((each.tag, (each.text or "").strip()) for each in settings)
    return parts
