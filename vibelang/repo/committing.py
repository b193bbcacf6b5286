"""The one git command of ours that runs the user's hooks and settings."""

import os
import subprocess
import tempfile
from collections.abc import Collection

from vibelang.process.environment import command_environment
from vibelang.repo.git import Repository
from vibelang.repo.index import refresh_index, scratch_index, set_staged
from vibelang.repo.objects import diff_trees
from vibelang.repo.refs import head_commit
from vibelang.repo.state import State


def commit_paths(repo: Repository, state: State, paths: Collection[str], message: str) -> str | None:
    """Commit these paths as they are on disk, and nothing else that is staged. If git refuses, its words come back."""
    untracking = {path for path in paths if state.paths[path].head and not state.paths[path].index}
    with scratch_index(repo, copy=True) as index, tempfile.TemporaryFile() as output:
        index.put({path: trio.head for path, trio in state.paths.items() if trio.index != trio.head or path in paths})
        index.put({path: None for path in paths if path in untracking or not state.paths[path].work})
        index.add_from_disk(sorted(path for path in paths if path not in untracking and state.paths[path].work))
        # Not through a pipe: a daemon that a hook starts would hold it open.
        done = subprocess.run(
            [repo.program, "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"],
            cwd=repo.root,
            env=command_environment({"GIT_INDEX_FILE": index.path}),
            input=os.fsencode(message),
            stdout=output,
            stderr=output,
            check=False,
        )
        if done.returncode:
            output.seek(max(0, output.tell() - 8192))
            return output.read().decode(errors="replace")
    committed = {path: new for path, (_, new) in diff_trees(repo, state.head, head_commit(repo)).items()}
    staged = {path: state.paths[path].head for path in paths} | committed
    set_staged(repo, staged)
    refresh_index(repo)
    return None
