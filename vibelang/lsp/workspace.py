"""The open buffers, and keeping the editor's diagnostics in step with them and with the disk."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import RLock
from typing import NamedTuple

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from vibelang.diagnostics import Diagnostic
from vibelang.lsp.buffer import Buffer
from vibelang.lsp.problems import carried_over, errors_of, lsp_diagnostic, warnings_of
from vibelang.lsp.project import Project
from vibelang.lsp.view import View

_FEW_FILES = 2000
"""With no more, warnings come with the errors. With more they follow, from another thread."""


class _Open(NamedTuple):
    project: Project
    view: View
    errors: list[Diagnostic]
    warnings: list[Diagnostic]


class Workspace:
    def __init__(self, server: LanguageServer, find_root: Callable[[str], str]) -> None:
        self._server = server
        self._find_root = find_root
        self._projects: dict[str, Project] = {}
        self._open: dict[str, _Open] = {}
        self._lock = RLock()
        self._worker = ThreadPoolExecutor(1)

    def open(self, uri: str, text: str, version: int) -> None:
        path = to_fs_path(uri)
        folder = os.path.dirname(path) if path else self._server.workspace.root_path or os.getcwd()
        while not os.path.isdir(folder := os.path.realpath(folder)):  # a new file may be in a new folder
            folder = os.path.dirname(folder)
        root = self._find_root(folder)
        if root in self._projects:
            self._projects[root].refresh()
        else:
            self._projects[root] = Project(root, self._server.workspace.position_codec, self._review_all)
        real = path and os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        self._put(self._projects[root], uri, os.path.relpath(real, root) if real else uri, text, version)

    def change(self, uri: str, text: str, version: int) -> None:
        if was := self._open.get(uri):
            self._put(was.project, uri, was.view.buffer.name, text, version)
            was.project.refresh_if_old()

    def close(self, uri: str) -> None:
        with self._lock:
            if was := self._open.pop(uri, None):
                self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
                self._review_all(was.project)

    def refresh(self) -> None:
        for project in self._projects.values():
            project.refresh()

    def view(self, uri: str) -> View | None:
        if not (found := self._open.get(uri)):
            return None
        found.project.refresh_if_old()
        return found.view

    def surveyed_view(self, uri: str) -> View | None:
        """It waits for the first list of files, so it is not for the thread that reads requests."""
        if not (view := self.view(uri)) or view.is_surveyed or not (found := self._open.get(uri)):
            return view
        found.project.surveyed.wait()
        return View(view.buffer, found.project.survey, self._buffers(found.project))

    def current_view(self, uri: str) -> View | None:
        """With the other Vibefiles read anew: a range in one of them must fit what is on disk now."""
        if not (found := self._open.get(uri)):
            return None
        rules = {**found.project.read_rules(), **self._buffers(found.project)}
        return View(found.view.buffer, None, rules)

    def problems(self, uri: str) -> list[Diagnostic]:
        return [*found.errors, *found.warnings] if (found := self._open.get(uri)) else []

    def _put(self, project: Project, uri: str, name: str, text: str, version: int) -> None:
        buffer = Buffer(uri, name, text.encode(errors="replace"), self._server.workspace.position_codec, version)
        with self._lock:
            was = self._open.get(uri)
            self._review(project, buffer)
            if not was or _shared(was.view.buffer) != _shared(buffer):
                self._review_all(project, but=buffer)

    def _buffers(self, project: Project) -> dict[str, Buffer]:
        return {
            each.view.buffer.name: each.view.buffer for each in list(self._open.values()) if each.project is project
        }

    def _review_all(self, project: Project, but: Buffer | None = None) -> None:
        with self._lock:
            buffers = [buffer for buffer in self._buffers(project).values() if buffer is not but]
            for buffer in buffers:
                self._review(project, buffer)
            wishes = self._server.client_capabilities.workspace
            if buffers and wishes and wishes.inlay_hint and wishes.inlay_hint.refresh_support:
                self._server.workspace_inlay_hint_refresh(None)

    def _review(self, project: Project, buffer: Buffer) -> None:
        view = View(buffer, project.survey, {**self._buffers(project), buffer.name: buffer})
        if view.files and len(view.files.with_ignored) > _FEW_FILES:
            was = self._open.get(buffer.uri)
            warnings = carried_over(was.warnings, buffer.source) if was and not buffer.file.errors else []
            self._publish(_Open(project, view, errors_of(view), warnings))
            self._worker.submit(self._follow_up, view)
        else:
            self._publish(_Open(project, view, errors_of(view), warnings_of(view)))

    def _follow_up(self, view: View) -> None:
        """The warnings, then the counts that a hover will want. It stops once there is a newer view."""
        try:
            warnings = warnings_of(view) if self._still_open(view) else []
            with self._lock:
                if found := self._still_open(view):
                    self._publish(found._replace(warnings=warnings))
            for _, question in view.patterns():
                if view.files and self._still_open(view):
                    view.files.matches(question)
        except Exception:
            logging.exception("vibe could not look for warnings in %s", view.buffer.name)

    def _still_open(self, view: View) -> _Open | None:
        found = self._open.get(view.buffer.uri)
        return found if found and found.view is view else None

    def _publish(self, now: _Open) -> None:
        buffer = now.view.buffer
        was, self._open[buffer.uri] = self._open.get(buffer.uri), now
        if not was or was.view.buffer is not buffer or (was.errors, was.warnings) != (now.errors, now.warnings):
            found = [lsp_diagnostic(buffer, each) for each in (*now.errors, *now.warnings)]
            message = types.PublishDiagnosticsParams(buffer.uri, found, buffer.version)
            self._server.text_document_publish_diagnostics(message)


def _shared(buffer: Buffer) -> object:
    """What the other files of the project see of this one."""
    file = buffer.file
    return [(change.plan.title, change.plan.after) for change in file.changes], None if file.errors else file.policy
