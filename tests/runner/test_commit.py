import pytest

from tests.sandbox import BAD_EDIT, GOOD_EDIT, VIBEFILE, vibefile


def with_hook(box, script):
    box.write({".git/hooks/pre-commit": f"#!/bin/sh\n{script}\n"})
    box.sh("chmod +x .git/hooks/pre-commit")
    return box


def test_the_commit_holds_the_change_and_its_vibefile(box):
    box.start(False).write({VIBEFILE: vibefile(acceptance='"by eye" run "touch left"'), "mine": "x"})
    box.sh("git add mine; echo mine >> README.md")
    box.run(f"{GOOD_EDIT}; rm app/text.py; touch 'app/*'", "--commit", "--allow-dirty")
    assert box.sh("git show --format= --name-only").split() == [VIBEFILE, "app/*", "app/main.py", "app/text.py"]
    assert box.sh("git status --porcelain") == "M README.md\nA  mine\n?? left"
    message = "tidy\n\nA tidier app\n\nVibe-Change: tidy\nVibe-Verified: bash; 1 checked, 1 left to a person"
    assert box.sh("git log -1 --format=%B") == message


def test_a_key_in_the_executor_stays_out_of_the_message(box):
    box.start().vibe("run", VIBEFILE, "--commit", "--message", "# Tidy", "--executor", f"KEY='s3 cret' env {GOOD_EDIT}")
    message = box.sh("git log -1 --format=%B")
    assert message.startswith("# Tidy\n") and "Vibe-Verified: env;" in message and "cret" not in message


def test_an_agent_that_committed_all_gets_an_empty_commit(box):
    box.start().run(f"{GOOD_EDIT}; git commit -qam own", "--commit")
    assert box.sh("git log --format=%s; git show --format= --name-only") == "tidy\nown\nstart"


def test_a_change_that_passed_is_committed_later_with_no_agent(box):
    box.start().run(GOOD_EDIT)
    box.run(GOOD_EDIT, "--commit")
    assert box.calls == 1 and box.sh("git log -1 --format=%s; git status --porcelain") == "tidy"


def test_a_hook_that_refuses_keeps_the_work_despite_rollback(box):
    answer = with_hook(box.start(vibefile(more="rollback revert")), "echo no-way; exit 1").run(
        GOOD_EDIT, "--commit", status=1
    )
    assert "no-way" in answer.out and box.sh("git log --format=%s; git status --porcelain") == "start\n M app/main.py"


def test_a_formatting_hook_is_verified_again(box):
    box.start(vibefile(acceptance='run "echo >> $OUT/checked"'))
    with_hook(box, "echo '# formatted' >> app/main.py; git add app").run(GOOD_EDIT, "--commit")
    assert box.noted("checked") == "\n\n" and "formatted" in box.sh("git show") and not box.sh("git status --porcelain")


def test_a_commit_that_a_hook_spoilt_does_not_stay(box):
    answer = with_hook(box.start(), f"{BAD_EDIT}; git add billing").run(GOOD_EDIT, "--commit", "--json", status=1)
    assert answer.violations == [("forbidden", "billing/tax.py")] and box.sh("git log --format=%s") == "start"


@pytest.mark.parametrize(
    ("users", "agents"), [("echo mine >> app/main.py", "true"), ("true", "git init -q app/x; touch app/x/y")]
)
def test_what_cannot_be_committed_cleanly_waits_for_a_person(box, users, agents):
    box.start().sh(users)
    assert "Nothing was committed" in box.run(f"{GOOD_EDIT}; {agents}", "--commit", "--allow-dirty", status=3).out
    assert box.sh("git log --format=%s") == "start"


def test_a_later_commit_leaves_out_what_the_user_did_since(box):
    box.start().run(GOOD_EDIT)
    box.sh("echo mine > README.md; git commit -qm mine README.md; echo mine > notes.txt")
    box.run("true", "--commit")
    assert box.sh("git show --format=%s --name-only; git status --porcelain").split() == [
        "tidy",
        "app/main.py",
        "??",
        "notes.txt",
    ]


def test_a_committed_change_never_takes_in_the_next_ones_half_made_work(box):
    box.start(vibefile(title="a") + vibefile(title="b", acceptance='run "test -f $OUT/ready"'))
    box.run(GOOD_EDIT, "--commit", status=1)
    (box.outside / "ready").touch()
    box.run("true", "--commit", "--continue")
    assert box.sh("git log --format=%s").split() == ["b", "a", "start"]


def test_a_hooks_own_log_and_a_stale_lock_do_not_stop_the_commit(box):
    with_hook(box.start(), "date > lint.txt").run(f"{GOOD_EDIT}; touch .git/index.lock", "--commit")
    assert box.sh("git log -1 --format=%s; git status --porcelain") == "tidy\n?? lint.txt"


def test_a_commit_that_differs_from_the_checked_files_does_not_stay(box):
    swap = "git update-index --cacheinfo 100644,$(echo broken | git hash-object -w --stdin),app/main.py"
    assert "differ" in with_hook(box.start(), swap).run(GOOD_EDIT, "--commit", status=1).out
    assert box.sh("git log --format=%s") == "start"
