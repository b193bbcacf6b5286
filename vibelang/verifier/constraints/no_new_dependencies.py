"""`no new dependencies`"""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from vibelang.ecosystems import REQUIREMENTS_SUFFIXES, ecosystem_of, is_data
from vibelang.ecosystems.manifests import Dependency, Manifest, reader_for
from vibelang.model.change import SYMLINK, Entry
from vibelang.model.constraints import Ecosystem, NoNewDependencies
from vibelang.repo.contents import Content, Edit
from vibelang.verifier.constraints.lines import line_with
from vibelang.verifier.constraints.view import Covers, Finding, View, unread

_IN_THE_REPOSITORY = "a folder of this repository"


def check(form: NoNewDependencies, covers: Covers, view: View) -> Iterator[Finding]:
    touched: set[Ecosystem | None] = {
        # A requirements file may include one of any name.
        ecosystem_of(edit.path) or ("python" if edit.path.endswith(REQUIREMENTS_SUFFIXES) else None)
        for edit in view.edits
        if edit.after and covers(edit.path)
    }
    for path in (edit.path for edit in view.edits if edit.after and is_data(edit.path) and covers(edit.path)):
        if ecosystem_of(path) and form.ecosystem in (None, ecosystem_of(path)):
            yield unread(path, "is a fixture or another project's file", "its dependencies were not compared")
    for ecosystem in sorted(each for each in touched if each and form.ecosystem in (None, each)):
        yield from _Comparison(ecosystem, form, view).findings(covers)


class _Comparison:
    def __init__(self, ecosystem: Ecosystem, form: NoNewDependencies, view: View) -> None:
        self._ecosystem, self._view, self._reader = ecosystem, view, reader_for(ecosystem)
        self._excepted = [self._reader.key(name) for name in form.except_names]
        self._parsed: dict[tuple[str, Entry], Manifest | str] = {}
        self._then, self._now = self._manifests(view.files_at_start), self._manifests(view.files_now)
        self._homes = {posixpath.dirname(path) or "." for path in (*self._then, *self._now)}
        self._sources: dict[str, set[str]] = {}
        for path, manifest in _readable(self._then):
            for each in manifest.dependencies:
                self._sources.setdefault(self._reader.key(each.name), set()).add(self._source(path, each))
        self._registries = {url for _, manifest in _readable(self._then) for url in manifest.registries}
        self._old_siblings = self._provided(_readable(self._then))
        self._new_siblings = self._provided(each for each in _readable(self._now) if self._is_linked(each[0]))

    def findings(self, covers: Covers) -> Iterator[Finding]:
        then, now = self._view.files_at_start, self._view.files_now
        changed = [path for path in self._now if path not in self._then or then[path] != now[path]]
        moved = {then[path].oid for path in self._then if path not in now}
        edits = [Edit(path, then.get(path), now[path]) for path in changed if covers(path)]
        for (path, *_), before, after in self._view.contents.of(edits):
            manifest = self._now[path]
            if isinstance(manifest, Manifest):
                was_broken = isinstance(self._then.get(path), str)
                for word, what in dict.fromkeys(self._additions(path, manifest)):
                    if not (was_broken and line_with(word, "", before.text)):  # to mend it adds nothing
                        yield Finding(path, line_with(word, before.text, after.text), what)
            elif isinstance(self._then.get(path), str) or now[path].oid in moved:
                yield unread(path, f"did not parse before, and does not now ({manifest})", "it was not compared")
            elif path not in then and path.endswith(".txt") and path.startswith(("doc/", "docs/")):
                yield unread(path, f"may be prose, for it does not parse ({manifest})", "it was not compared")
            else:
                yield Finding(path, None, f"the manifest does not parse: {manifest}")

    def _additions(self, path: str, manifest: Manifest) -> Iterator[tuple[str, str]]:
        """Each as a word that its line holds, and a statement."""
        for each in manifest.dependencies:
            key, source = self._reader.key(each.name), self._source(path, each)
            known = self._sources.get(key, set())
            if source in known or self._is_excepted(key) or self._is_sibling(key, source):
                continue
            word = each.name.rpartition(":")[2]
            if known:
                yield word, f"`{each.name}` now points at {source or 'the registry'}"
            elif source != _IN_THE_REPOSITORY:
                origin = f", from {source}" if source not in ("", each.name) else ""
                yield word, f"`{each.name}` is a new {self._ecosystem} dependency{origin}"
        for url in manifest.registries[manifest.spells_out_registry and not self._registries :]:
            if url not in self._registries:
                yield url, f"{url} is a new place to take packages from"

    def _is_excepted(self, key: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._excepted for name in (key, key.rpartition(":")[2]))

    def _is_sibling(self, key: str, source: str) -> bool:
        """A package that the change makes up cannot take over the name of one that was downloaded."""
        was_downloaded = self._sources.get(key, set()) - {_IN_THE_REPOSITORY}
        is_ours = key in self._old_siblings or (key in self._new_siblings and not was_downloaded)
        return is_ours and source in ("", _IN_THE_REPOSITORY)

    def _is_linked(self, path: str) -> bool:
        """Whether a name alone would lead to this package, rather than to the registry's."""
        if self._ecosystem not in ("npm", "cargo"):
            return True
        patterns = (_beside(root, member) for root, manifest in _readable(self._now) for member in manifest.members)
        return any(fnmatchcase(posixpath.dirname(path), pattern) for pattern in patterns)

    def _source(self, path: str, dependency: Dependency) -> str:
        if dependency.folder is None:
            return dependency.source
        folder = _beside(path, dependency.folder)
        return _IN_THE_REPOSITORY if folder in self._homes else folder

    def _provided(self, manifests: Iterable[tuple[str, Manifest]]) -> set[str]:
        """An example is often named after the package that it shows."""
        named = (each.provides for path, each in manifests if "examples/" not in path)
        return {self._reader.key(name) for name in named if name}

    def _manifests(self, files: Mapping[str, Entry]) -> dict[str, Manifest | str]:
        """In place of one that does not parse, the reason."""
        found: dict[str, Manifest | str] = {}
        paths = [path for path in files if ecosystem_of(path) == self._ecosystem and not is_data(path)]
        while paths:
            unparsed = [Edit(path, None, files[path]) for path in paths if (path, files[path]) not in self._parsed]
            for edit, _, content in self._view.contents.of(unparsed):
                self._parsed[edit.path, files[edit.path]] = self._parse(edit.path, files, content)
            found |= (latest := {path: self._parsed[path, files[path]] for path in paths})
            included = {_beside(path, name) for path, manifest in _readable(latest) for name in manifest.includes}
            paths = sorted(path for path in included if path in files and path not in found)
        return found

    def _parse(self, path: str, files: Mapping[str, Entry], content: Content) -> Manifest | str:
        if files[path].mode == SYMLINK:
            target = _beside(path, content.text)
            is_checked = target in files and ecosystem_of(target) == self._ecosystem
            return Manifest() if is_checked else "it is a link to something that is no manifest of this repository"
        if content.unread:
            return f"it {content.unread}"
        try:
            return self._reader.read(path, content.text)
        except (ValueError, RecursionError) as error:
            return str(error)


def _readable(manifests: Mapping[str, Manifest | str]) -> Iterator[tuple[str, Manifest]]:
    return ((path, manifest) for path, manifest in manifests.items() if isinstance(manifest, Manifest))


def _beside(path: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
