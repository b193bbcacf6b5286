"""examples/tally goes from its vibe.md to three landed changes."""

from tests.sandbox import PROJECT

SLUGS = ["ignore-letter-case", "leave-out-common-words", "show-only-the-top-ten"]


def test_three_changes_land_with_an_interruption_and_a_resume(box):
    printed = box.sh(f'cd ..; rmdir project; sh {PROJECT}/examples/tally/walkthrough.sh "$PWD/project" 2>&1')
    resumed = printed.partition("Interrupted")[2]
    assert resumed.count("(stand-in)") == 2 and "(stand-in) Leave out common words" in resumed
    assert box.sh("git log --reverse --format='%(trailers:key=Vibe-Change,valueonly)'").split() == SLUGS
    assert "import Path" in box.sh("git show HEAD~1") and not box.sh("git status --porcelain")
    assert "Ran 4 tests" in box.sh("python3 -m unittest 2>&1")
    changes = box.vibe("status", "--json").json["changes"]
    assert {change["slug"]: change["state"] for change in changes} == dict.fromkeys(SLUGS, "landed")
