"""After any sequence of file and git operations, the verdict sees what a plain walk sees, and rollback is exact."""

import os
import shlex
import tempfile
from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st

import vibelang
from tests.sandbox import VIBEFILE, Sandbox, vibefile
from vibelang.repo.git import Repository
from vibelang.runner.undo import redo, undo

EXAMPLES = int(os.environ.get("VIBE_TESTS_HISTORIES", "30"))
PATHS = [
    "app",
    "app/main.py",
    "app/text.py",
    "app/main.py/inner",
    "billing/tax.py",
    "docs",
    "new/deep/file",
    'q"\n \udce9',
]
path = st.sampled_from(PATHS).map(shlex.quote)
word = st.sampled_from(["one", "two\\r", ""])
FILE_STEPS = st.one_of(
    st.builds('mkdir -p "$(dirname {0})"; printf "{1}\\n" > {0}'.format, path, word),
    st.builds("rm -rf {}".format, path),
    st.builds("mv -T {} {}".format, path, path),
    st.builds("test -f {0} && test ! -L {0} && chmod +x {0}".format, path),
    st.builds("rm -rf {0}; ln -s {1} {0}".format, path, st.sampled_from(["nowhere", "../README.md"])),
    st.builds("rm -rf {0}; mkdir -p {0}".format, path),
)
INDEX_STEPS = st.one_of(
    st.builds("git add -A -- {}".format, path),
    st.builds("git add -N -- {}".format, path),
    st.builds("git rm -rq --cached -- {}".format, path),
    st.builds("git update-index --{} -- {}".format, st.sampled_from(["assume-unchanged", "skip-worktree"]), path),
    st.sampled_from(["git add -A", "git reset -q", "git commit -qm step", "git commit -qam step"]),
)
HISTORY_STEPS = st.sampled_from(
    ["git checkout -q -- .", "git reset -q --hard", "git clean -fdq", "git switch -q --detach", "git gc -q --prune=now"]
)
IGNORE_STEPS = st.sampled_from(
    [
        "rm .gitignore",
        "echo 'new/' >> .gitignore",
        "mkdir -p new; echo '*' > new/.gitignore",
        "rm .env",
        "git init -q new",
    ]
)


def script(steps):
    return "set +e\n" + "".join(f"({step}) 2> /dev/null\n" for step in steps) + "true\n"


def walked(box):
    """Each file's content, executable bit or link target."""
    files = {name: found for name, found in box.everything().items() if not name.endswith(" (git)")}
    return {name: (content, int(mode, 8) & 0o170100) for name, (content, mode) in files.items() if content is not None}


def three_trees(box):
    """For each path, what HEAD, the index and the disk hold, by git's plainest commands."""
    listing = r"""
        git ls-tree -rz HEAD | sed -z 's/ blob / /'; printf '\0'
        cp .git/index "$OUT/i"; GIT_INDEX_FILE="$OUT/i" git ls-tree -rz $(GIT_INDEX_FILE="$OUT/i" git write-tree) |
            sed -z 's/ blob / /'; printf '\0'
        rm "$OUT/i"; export GIT_INDEX_FILE="$OUT/i"; git add -A; git ls-files -sz | sed -z 's/ 0\t/\t/'; rm "$OUT/i"
    """
    parts = box.sh(listing).split("\0\0")
    return [dict(line.split("\t", 1)[::-1] for line in part.split("\0") if line) for part in parts]


def run_in_process(box, steps):
    (box.outside / "agent.sh").write_bytes(os.fsencode(script(steps)))
    options = {"repo": box.root, "executor": 'bash "$OUT/agent.sh"', "max_attempts": 1, "allow_dirty": True}
    return vibelang.run(box.root / VIBEFILE, **options)


@settings(max_examples=EXAMPLES)
@given(st.lists(FILE_STEPS | INDEX_STEPS, max_size=4), st.lists(FILE_STEPS | INDEX_STEPS | HISTORY_STEPS, max_size=8))
@example(["touch app/new"], ["git add -N app/new", "git update-index --assume-unchanged app/new"])
def test_changed_files_are_what_a_plain_walk_shows(users, agents):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, (box := Sandbox(folder)).env, clear=True):
        box.start(vibefile('allow "**"')).sh(script(users))
        files, start = walked(box), three_trees(box)
        verdict = run_in_process(box, agents)
        after, now = walked(box), three_trees(box)
        on_disk = {name for name in {*files, *after} if files.get(name) != after.get(name)}
        every = {name for tree in (*start, *now) for name in tree}
        in_git = {name for name in every for tree in now[:2] if tree.get(name) not in [old.get(name) for old in start]}
        assert set(verdict.changed_files) == on_disk | in_git


@settings(max_examples=EXAMPLES)
@given(
    st.lists(FILE_STEPS | INDEX_STEPS, max_size=4),
    st.lists(FILE_STEPS | INDEX_STEPS | HISTORY_STEPS | IGNORE_STEPS, max_size=8),
)
@example(["rm app/*", "rm README.md; mkdir -p README.md/a"], ["git checkout -q -- ."])
@example([], ["rm app/*"])
@example([], ["mkdir -p new/deep", "echo new/ >> .gitignore"])
@example(["mkdir -p new/vendor; touch new/a new/vendor/b"], ["git add -A", "git init -q new"])
@example(["mkdir -p new/vendor; touch new/a new/vendor/b"], ["git init -q new", "touch new/c"])
@example(["echo mine > notes"], ["echo notes >> .gitignore", "echo theirs > notes"])
def test_rollback_restores_the_start_exactly_and_redo_loses_nothing(users, agents):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, (box := Sandbox(folder)).env, clear=True):
        box.start(vibefile(acceptance='run "false"')).write({".env": "KEY=mine\n", "vendor/lib.js": "x\n"})
        box.sh(script(users))
        before = box.everything()
        run_in_process(box, agents)
        worked = box.everything()
        undo(Repository(str(box.root)))
        assert box.everything() == before
        redo(Repository(str(box.root)))
        assert {**box.everything(), ".env": None} == {**worked, ".env": None}
