"""`--committed` and `--staged` with a run's plan."""

import pytest

from tests.sandbox import BAD_EDIT, GOOD_EDIT, VIBEFILE

PLAN = ".vibe/runs/tidy/plan.json"
pytestmark = pytest.mark.parametrize("flag", ["--committed", "--staged"])


def test_commits_on_the_default_branch_count_from_the_saved_start(box, flag):
    box.start().vibe("run", VIBEFILE)
    box.commit(GOOD_EDIT)
    box.sh(BAD_EDIT)
    assert box.vibe("verify", PLAN, flag, "--json").json["changedFiles"] == ["app/main.py"]
    box.commit()
    assert box.vibe("verify", PLAN, flag, "--json", status=1).violations == [("forbidden", "billing/tax.py")]


@pytest.mark.parametrize("added", ["app", "."])
def test_the_users_uncommitted_work_is_not_blamed(box, flag, added):
    box.start().sh(f"{BAD_EDIT}; touch notes.txt")
    box.vibe("run", VIBEFILE, "--allow-dirty")
    box.sh(f"{GOOD_EDIT}; git add {added}; git commit -qm work")
    assert box.vibe("verify", PLAN, flag, "--json").json["changedFiles"] == ["app/main.py"]


def test_an_edited_contract_is_tampering(box, flag):
    box.start().vibe("run", VIBEFILE)
    box.commit(f"{GOOD_EDIT}; echo '// more' >> {VIBEFILE}")
    assert box.vibe("verify", PLAN, flag, "--json", status=1).violations == [("tampering", VIBEFILE)]
