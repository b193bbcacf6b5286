"""Bringing a saved state back, whole or path by path. The caller has saved the present state first."""

import os
from collections.abc import Collection

from vibelang.model.change import Entry
from vibelang.repo import refs
from vibelang.repo.compare import paired_trios
from vibelang.repo.conversion import converted_files
from vibelang.repo.folders import is_real_folder, untracked_folders
from vibelang.repo.git import Repository
from vibelang.repo.index import left_out_of_sparse_checkout, refresh_index
from vibelang.repo.scan import Scan, scan
from vibelang.repo.settings import core_settings
from vibelang.repo.state import capture, folders_of, ignored_as, keep_ignoring, open_nested, trios_at
from vibelang.store.aside import Aside
from vibelang.store.git_locks import replace_index, wait_for_locks
from vibelang.store.git_setup import SPARSE, put_back_setup
from vibelang.store.layout import is_output_path
from vibelang.store.nested import put_back_git_folder
from vibelang.store.restore_refs import put_back_lost_refs, restore_head
from vibelang.store.snapshot import STATE_REFS, Snapshot, take_snapshot
from vibelang.store.vault import Vault
from vibelang.store.watched import Watch
from vibelang.store.workbench import Workbench


def restore(repo: Repository, target: Snapshot, present: Snapshot, *, every_branch: bool) -> None:
    _Restoration(repo, repo, target, present, every_branch).run()


def restore_paths(repo: Repository, target: Snapshot, present: Snapshot, paths: Collection[str]) -> None:
    """Only the working files. One that the target lacks is removed."""
    bench = Workbench(repo, repo, present)
    inside = [path for path in paths if not os.path.isabs(path)]
    wanted, now = trios_at(repo, target.state, inside), trios_at(repo, present.state, inside)
    entries = {}
    for path in paths:
        if path in target.files:
            bench.write_copy(path, target.files[path])
            continue
        bench.clear(path, is_committed=_in_git(now[path].work if path in now else None))
        if path in wanted and (entry := wanted[path].work) and entry.is_blob:
            entries[path] = entry
    bench.write_entries(entries)


def restore_nested_path(repo: Repository, target: Snapshot, present: Snapshot, path: str) -> None:
    """The whole of one submodule or nested repository."""
    _Restoration(repo, repo, target, present, every_branch=False).restore_nested(path)


def restore_setup(home: Repository, repo: Repository, target: Snapshot, aside: Aside) -> list[str]:
    """Git's set-up, in nested repositories too. The names of what was put back are returned."""
    changed = put_back_setup(repo, Vault(home), target.setup, aside.take)
    for path, inner_target in target.nested.items():
        if inner := open_nested(repo, path):
            inner_aside = Aside(home, inner_target.id, "setup")
            changed += [f"{name} of {path}" for name in restore_setup(home, inner, inner_target, inner_aside)]
    return changed


class _Restoration:
    def __init__(
        self, home: Repository, repo: Repository, target: Snapshot, present: Snapshot, every_branch: bool
    ) -> None:
        self._home, self._repo = home, repo
        self._target, self._present = target, present
        self._every_branch = every_branch
        self._bench = Workbench(home, repo, present)
        self._was_ignored = set(target.state.ignored)
        self._not_copied = set(target.not_copied)
        self._removed: list[str] = []

    def run(self) -> None:
        wait_for_locks(self._repo, self._target.state.branch)
        self._carry_back_ignored_folders()
        to_write = self._clear_changed_paths()
        restore_head(self._home, self._repo, self._target, self._present)
        put_back_lost_refs(self._repo, self._target, self._present, every_branch=self._every_branch)
        replace_index(self._repo, Vault(self._home), self._target.index)
        Aside(self._home, self._target.id, "files").bring_back(self._repo.root)
        self._write_copies()
        self._bench.write_entries({path: entry for path, entry in to_write.items() if path not in self._target.files})
        for path in self._target.nested:
            self.restore_nested(path)
        self._mend_tracked_files(self._clear_revealed_paths())
        for path in to_write.keys() & self._target.permissions.keys():
            if self._bench.exists(path):
                os.chmod(self._repo.path(path), self._target.permissions[path])
        self._restore_folders()
        refresh_index(self._repo)

    def _clear_changed_paths(self) -> dict[str, Entry]:
        """Returns the entries that git must write."""
        to_write = {}
        for path, (wanted, now) in paired_trios(self._repo, self._target.state, self._present.state).items():
            if wanted.work == now.work or path in self._not_copied or (is_output_path(path) and now.is_untracked):
                continue
            if path in self._target.nested and self._holds(path, self._target.nested[path]):
                continue
            if wanted.work is None and ignored_as(path, self._was_ignored):
                if path in self._target.files:  # the agent staged it, so its edits are part of the change
                    self._bench.write_copy(path, self._target.files[path])
                continue
            if now.work is not None:
                self._remove(path, is_committed=_in_git(now.work))
            is_copied = path in self._target.files or path in self._target.nested
            if wanted.work and not is_copied and (wanted.work.is_blob or wanted.work == wanted.index):
                to_write[path] = wanted.work
        watch = self._target.watch
        for path in self._present.watched.keys() - self._target.watched.keys() - self._target.state.paths.keys():
            if watch.objects_to_new(path):
                self._bench.clear(path)
        return to_write

    def _remove(self, path: str, *, is_committed: bool = False) -> None:
        """Of a repository that was made in a folder of the user's, only git's own folder goes."""
        is_users = path in self._target.folders and self._bench.exists(f"{path}/.git")
        self._bench.clear(f"{path}/.git" if is_users else path, is_committed=is_committed)
        self._removed.append(path)

    def _write_copies(self) -> None:
        """An ignored file that nothing watches may be a live log or database, so it is only put back if it is gone."""
        ours = {*self._target.state.paths, *self._target.watched, *(self._target.converted or ())}
        for path, copy in self._target.files.items():
            if path in ours or not self._bench.exists(path) or is_real_folder(self._repo.path(path)):
                self._bench.write_copy(path, copy)

    def _carry_back_ignored_folders(self) -> None:
        """`git mv src lib` takes `src/node_modules` along, and the removal of `lib` would take it away."""
        gone = [name for name in self._was_ignored if name.endswith("/") and not self._bench.exists(name[:-1])]
        appeared = [name for name in self._present.state.ignored if name not in self._was_ignored] if gone else []
        for name in sorted(gone):
            namesakes = [each for each in appeared if f"/{each}".endswith(f"/{os.path.basename(name[:-1])}/")]
            if len(namesakes) == 1 and self._bench.exists(namesakes[0][:-1]):
                self._bench.make_way(name[:-1])
                os.rename(self._repo.path(namesakes[0]), self._repo.path(name))

    def _mend_tracked_files(self, found: Scan) -> None:
        """Some files differ from the target only now that its attributes and index are back, or only in their bytes."""
        repo, target = self._repo, self._target
        settled = {*target.state.paths, *target.files, *(target.converted or ())}
        dirty = {p: t.index for p, t in found.tracked.items() if t.on_disk != "." and t.index and t.index.is_blob}
        self._bench.write_entries({path: entry for path, entry in dirty.items() if path not in settled})
        if target.converted is not None:
            converted = converted_files(repo, core_settings(repo))
            self._bench.write_unconverted({path: entry for path, entry in converted.items() if path not in settled})
        for path in left_out_of_sparse_checkout(repo) - settled if SPARSE in target.setup else ():
            if self._bench.exists(path):
                self._remove(path, is_committed=True)

    def _holds(self, path: str, target: Snapshot) -> Repository | None:
        """The nested repository at the path, if it is the one that was saved."""
        inner = open_nested(self._repo, path) if self._bench.exists(f"{path}/.git") else None
        return inner if inner and refs.resolve(inner, STATE_REFS + target.id) else None

    def restore_nested(self, path: str) -> None:
        target = self._target.nested[path]
        inner = self._holds(path, target)
        present = self._present.nested.get(path) if inner else None
        if not inner:
            self._bench.make_way(path)
            self._bench.make_folder(path)
            if target.git_link:
                self._bench.write_copy(f"{path}/.git", target.git_link)
            put_back_git_folder(self._home, target.id, os.path.normpath(self._repo.path(f"{path}/{target.git_dir}")))
            inner = Repository(self._repo.path(path), inherit=False)
        present = present or take_snapshot(self._home, inner, capture(inner, target.state), Watch(()))
        _Restoration(self._home, inner, target, present, self._every_branch).run()

    def _clear_revealed_paths(self) -> Scan:
        """Each ignore rule that goes may reveal new files, and more rules among them. None of it is hashed."""
        cleared: set[str] = set()
        while True:
            found = scan(self._repo)
            keep_ignoring(found, self._target.state)
            own_rules = [name for name in found.ignored if os.path.basename(name) == ".gitignore"]
            names = {name.rstrip("/") for name in (*found.untracked, *own_rules) if name not in self._was_ignored}
            new = {path for path in names - cleared if not self._is_wanted(path)}
            if not new:
                return found
            for path in sorted(new):
                self._remove(path)
            cleared |= new

    def _is_wanted(self, path: str) -> bool:
        trio = self._target.state.paths.get(path)
        return is_output_path(path) or bool(trio and trio.work)

    def _restore_folders(self) -> None:
        """A new folder goes with the caches that tools left in it, but stays if it holds only ignored files."""
        emptied = {folder for path in self._removed for folder in folders_of(path)}
        for folder in sorted(untracked_folders(self._repo, self._target.state).keys() - self._target.folders.keys()):
            if folder == ".vibe" or is_output_path(f"{folder}/") or not self._bench.exists(folder):
                continue
            if folder in emptied or not any(files for _, _, files in os.walk(self._repo.path(folder))):
                self._bench.clear(folder)
        self._bench.prune_folders(path for path in self._removed if os.path.dirname(path) not in self._target.folders)
        for folder, permissions in sorted(self._target.folders.items(), reverse=True):
            self._bench.make_folder(folder)
            os.chmod(self._repo.path(folder), permissions)


def _in_git(entry: Entry | None) -> bool:
    return entry is not None and entry.is_blob
