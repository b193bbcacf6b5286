"""Flags that several commands share."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from vibelang.repo.git import NoRepository, Repository

F = TypeVar("F", bound=Callable[..., Any])

repo_option = click.option(
    "--repo", "folder", default=".", type=click.Path(file_okay=False), metavar="DIR", help="A folder of the repository."
)
agent_option = click.option(
    "--agent", metavar="NAME", help="A preset: claude, codex, gemini, opencode, aider or cursor."
)
model_option = click.option("--model", metavar="NAME", help="The model that the preset uses.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


class Words(click.ParamType):  # type: ignore[type-arg]  # it takes a type argument only in later versions of click
    """Some of the choices, with commas between them."""

    name = "words"

    def __init__(self, literal: str) -> None:
        self._literal = literal

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, ...]:
        if isinstance(value, tuple):
            return value
        from vibelang.model import verdict

        choices = get_args(getattr(verdict, self._literal))
        words = tuple(word.strip().lower() for word in value.split(",") if word.strip())
        for word in words:
            if word not in choices:
                self.fail(f"`{word}` is not one of {', '.join(choices)}", param, ctx)
        return words


def verdict_options(command: F) -> F:
    """Those of `verify` that `run` has too."""
    for option in (
        click.option("--authorize", multiple=True, metavar="NAME", help="Let this irreversible item run."),
        click.option(
            "--strict-on", type=Words("NoticeKind"), default=(), metavar="KIND,…", help="Exit 3 on these notices."
        ),
        click.option("--strict", is_flag=True, help="Exit 3 if manual checks or notices are left."),
    ):
        command = option(command)
    return command


def project_root(folder: str) -> str:
    """For commands that need no git: the repository's root, else the nearest folder with a `.vibe`, else this one."""
    try:
        return Repository(folder).root
    except NoRepository:
        if not os.path.isdir(folder):
            raise
    here = start = os.path.abspath(folder)
    while not os.path.isdir(os.path.join(here, ".vibe")):
        if here == (here := os.path.dirname(here)):
            return start
    return here


def located(path: str, folder: str) -> str:
    """A path is from the current folder. With `--repo`, one that is not there may be from that folder."""
    return path if os.path.lexists(path) or not os.path.lexists(inside := os.path.join(folder, path)) else inside


def print_json(document: object) -> None:
    from vibelang.report.json_report import render_json

    sys.stdout.write(render_json(document))
