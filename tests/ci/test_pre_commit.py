"""Our hooks under the real pre-commit."""

import pytest

from tests.ci.forge import NAMED
from tests.sandbox import BAD_EDIT, GOOD_EDIT, PROJECT, VIBEFILE

# Only the installation is left out: `vibe` is the one on PATH.
CONFIG = """\
default_install_hook_types: [pre-commit, commit-msg]
repos:
  - repo: {repo}
    rev: {rev}
    hooks: [{{id: vibe-check, language: system}}, {{id: vibe-scope, language: system}}]
"""


@pytest.fixture
def hooked(box):
    rev = box.sh(
        f"cd $OUT; git init -q hooks; cd hooks; cp {PROJECT}/.pre-commit-hooks.yaml .\n"
        "git add -A; git commit -qm hooks; git rev-parse HEAD"
    )
    box.start(files={".pre-commit-config.yaml": CONFIG.format(repo=box.outside / "hooks", rev=rev)})
    box.sh("pre-commit install; git switch -qc work")
    return box


def refusal(box, script, message):
    return box.sh(f"git reset -q --hard; {script}; ! git commit -qam '{message}' 2>&1")


def test_the_first_commit_of_an_approved_contract_by_hand(hooked):
    assert "app/main.py has no contract" in refusal(hooked, GOOD_EDIT, "Tidy")
    assert "billing/tax.py is forbidden" in refusal(hooked, BAD_EDIT, NAMED)
    assert f"--> {VIBEFILE}:8" in refusal(hooked, f"echo nonsense >> {VIBEFILE}", "Reword")
    hooked.sh(f"git reset -q --hard; {GOOD_EDIT}; git add -A; {BAD_EDIT}; git commit -qm '{NAMED}'")
    hooked.sh(f"{GOOD_EDIT}; git commit -qm 'The first commit named it' app")
    assert hooked.sh("git diff --name-only main HEAD") == "app/main.py"


def test_the_first_commit_through_vibe_run(hooked):
    hooked.sh('echo "echo ran >> $OUT/hook" > .git/hooks/commit-msg.legacy; chmod +x .git/hooks/*.legacy')
    hooked.sh("sed -i '1i #!/bin/sh' .git/hooks/commit-msg.legacy")
    hooked.run(GOOD_EDIT, "--commit")
    assert hooked.noted("hook") == "ran\n" and "Vibe-Change: tidy" in hooked.sh("git log -1 --format=%B")
    hooked.vibe("verify", "--committed", "--strict")
