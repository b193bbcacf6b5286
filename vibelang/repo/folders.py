"""Folders that git does not track, and files that it ignores."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile

from vibelang.repo.git import Repository, nul_ended, records
from vibelang.repo.state import State, folders_of

PERSONAL_RULES = ".git/personal-ignore"


def untracked_folders(repo: Repository, state: State) -> dict[str, int]:
    """Each folder that is not ignored and may hold no tracked file, with its permissions."""
    listed = records(repo.run("ls-files", "-z", "--others", "--directory", "--exclude-standard"))
    pending = [name[:-1] for name in listed if name.endswith("/")]
    ignored, folders = set(state.ignored), {}
    # Git lists no folder that the index knows of, even if all its files are gone.
    for path in (path for path, trio in state.paths.items() if trio.index and not trio.work):
        for folder in takewhile(lambda name: is_real_folder(repo.path(name)), folders_of(f"{path}/")):
            folders[folder] = _permissions(repo.path(folder))
            pending += [path] if folder == path else []
    while pending:
        folder = pending.pop()
        if f"{folder}/" in ignored or os.path.lexists(repo.path(f"{folder}/.git")):
            continue
        folders[folder] = _permissions(repo.path(folder))
        pending += [f"{folder}/{child.name}" for child in _children(repo.path(folder)) if _is_folder(child)]
    return folders


def files_beneath(root: str, folder: str) -> Iterator[str]:
    """Every file and link, relative to `root`. No link is followed."""
    pending = [folder]
    while pending:
        folder = pending.pop()
        for child in _children(os.path.join(root, folder)):
            if _is_folder(child):
                pending.append(f"{folder}/{child.name}")
            else:
                yield f"{folder}/{child.name}"


def has_tracked_files(repo: Repository, commit: str, folder: str) -> bool:
    return bool(repo.run("ls-tree", "-z", "--full-tree", commit, "--", f"{folder}/" if folder else "."))


def ignored_under(repo: Repository, rules: Mapping[str, bytes], names: Collection[str]) -> set[str]:
    """Which names would be ignored if these were the only ignore files. A folder's name ends with `/`.

    The rules under `PERSONAL_RULES` are those of the user's own ignore file.
    """
    import tempfile

    with tempfile.TemporaryDirectory(prefix="vibe-ignore-") as folder:
        os.makedirs(os.path.join(folder, ".git/objects"))
        os.makedirs(os.path.join(folder, ".git/refs"))
        for path, content in {**rules, ".git/HEAD": b"ref: refs/heads/main\n"}.items():
            os.makedirs(os.path.dirname(target := os.path.join(folder, path)), exist_ok=True)
            with open(target, "wb") as file:
                file.write(content)
        for name in names:
            os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        return ignored_among(
            Repository(folder, inherit=False), names, "-c", f"core.excludesFile={folder}/{PERSONAL_RULES}"
        )


def ignoring_everything(repo: Repository, folders: Collection[str]) -> set[str]:
    """The folders in which a new file of any name would be ignored."""
    return {os.path.dirname(name) for name in ignored_among(repo, [f"{folder}/vibe-any-name" for folder in folders])}


def ignored_among(repo: Repository, names: Collection[str], *settings: str) -> set[str]:
    if not (asked := {f"./{name.rstrip('/')}": name for name in names}):
        return set()
    arguments = (*settings, "check-ignore", "--no-index", "-z", "--stdin")
    answer = repo.call(*arguments, stdin=nul_ended(asked), env={"GIT_LITERAL_PATHSPECS": None})
    return {asked[name] for name in records(answer.stdout)}


def _children(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as children:
            return list(children)
    except (PermissionError, FileNotFoundError, NotADirectoryError):
        return []


def _permissions(path: str) -> int:
    return stat.S_IMODE(os.lstat(path).st_mode)


def is_real_folder(path: str) -> bool:
    """A folder, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def _is_folder(child: os.DirEntry[str]) -> bool:
    return child.is_dir(follow_symlinks=False)
