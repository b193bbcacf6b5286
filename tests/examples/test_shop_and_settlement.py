import shutil

import pytest

from tests.sandbox import PROJECT

SOLVE = "git apply solution.patch"
SEARCH = ".vibe/changes/search.vibe"
REFUNDS = ".vibe/changes/refunds.vibe"


def start(box, name):
    shutil.copytree(PROJECT / "examples" / name, box.root, dirs_exist_ok=True)
    box.commit("git init -q")


@pytest.mark.needs("chromium")
def test_the_shop_is_accepted_only_if_its_search_survives_a_reload(box):
    start(box, "shop")
    assert set(box.run(SOLVE, "--json", file=SEARCH).checks.values()) == {"passed"}
    forgetful = (
        'if (performance.getEntriesByType("navigation")[0].type === "reload") history.replaceState(0, "", "/");\n'
    )
    box.write({"public/shop.js": forgetful + box.read("public/shop.js")})
    report = box.vibe("verify", SEARCH, "--only", "search", status=1).out
    assert 'step 9, not see "Chair": the page shows it' in report


def test_the_settlement_is_sent_once_it_is_right_and_authorized(box):
    start(box, "settlement")
    wrong = box.run("echo >> settle.py", "--authorize", "send", file=REFUNDS, status=1).out
    assert "to add up to 1204.50, got 1476.30" in wrong and "'currency' is a required property" in wrong
    box.vibe("undo")
    waiting = box.run(SOLVE, file=REFUNDS, status=3).out
    assert box.read("out/paid.log") is None
    box.sh(waiting.partition("To run it, use `")[2].partition("`")[0])
    assert (
        box.read("out/paid.log")
        == "384.20 EUR to Corner Books\n321.30 EUR to Hill Bakery\n499.00 EUR to North Cycles\n"
    )
