"""Showing a draft with its review, asking the person, and saying what to type next."""

import os
import shlex
import sys

from vibelang.cli.options import print_json
from vibelang.compiler.vibefile import Vibefile, compile_bytes
from vibelang.drafting.draft import Draft
from vibelang.drafting.saving import free_path, save, set_aside
from vibelang.drafting.setting import Setting
from vibelang.report.console import Console
from vibelang.report.errors import diagnostic_document
from vibelang.report.escape import plain_lines
from vibelang.report.palette import Palette
from vibelang.report.review import render_file_review
from vibelang.review.review import review_file

NEEDS_PERSON = 3


class Showing:
    """With `only_prints`, standard output is the Vibefile alone."""

    def __init__(self, *, as_json: bool, only_prints: bool) -> None:
        self._as_json, self._only_prints = as_json, only_prints
        self._report = sys.stderr if as_json or only_prints else sys.stdout
        self.console = Console(json=self._report is sys.stderr)

    def offer(
        self,
        draft: Draft,
        setting: Setting,
        path: str | None,
        replaced: bytes | None,
        before: Vibefile | None,
        *,
        is_agreed: bool,
    ) -> int:
        """The exit status."""
        root = setting.repo.root
        path = "draft" if self._only_prints else os.path.relpath(path or free_path(root, draft))
        file = compile_bytes(path, draft.text.encode())
        review = review_file(file, setting.files, setting.policy, before.changes if before else ())
        if not self._as_json:
            # What is piped must be the very file. What a person reads must hide nothing.
            if self._only_prints and not sys.stdout.isatty():
                sys.stdout.buffer.write(draft.text.encode())
            else:
                sys.stdout.write(plain_lines(draft.text))
            sys.stdout.flush()
            print(f"\n{render_file_review(review, Palette(self._report))}\n", file=self._report, flush=True)
        waits, kept, following = False, None, None
        if self._only_prints:
            written = None
        elif is_agreed or not draft.is_models or (not self._as_json and self.console.confirm(f"Save it as {path}?")):
            written, kept = path, save(root, draft, path, replaced)
            following = _next_command(draft, root, path)
            old = f" What it held is in {os.path.relpath(kept)}." if kept else ""
            self.console.say(f"Saved {path}.{old} Nothing in it has run. When it says what you mean:\n  {following}")
        else:
            waits, written = True, os.path.relpath(set_aside(root, draft))
            following = shlex.join(["mv", *([] if before else ["-i"]), written, path])
            if not os.path.isdir(folder := os.path.dirname(path) or "."):
                following = f"mkdir {shlex.quote(folder)} && {following}"
            self.console.say(f"Not saved: the draft waits in {written}. To agree to it:\n  {following}")
        if self._as_json:
            print_json(
                {
                    "passed": not waits,
                    "outcome": "needs-person" if waits else "drafted",
                    "file": written,
                    "replaced": kept and os.path.relpath(kept),
                    "next": following,
                    "text": draft.text,
                    "contracts": review.contracts,
                    "diagnostics": [diagnostic_document(found) for found in review.diagnostics],
                }
            )
        return NEEDS_PERSON if waits else 0


def _next_command(draft: Draft, root: str, path: str) -> str:
    elsewhere = () if f"{os.getcwd()}/".startswith(f"{root}/") else ("--repo", root)
    return shlex.join(["vibe", draft.command[0], path, *draft.command[1:], *elsewhere])
