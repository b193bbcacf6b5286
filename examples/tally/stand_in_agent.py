"""A SCRIPTED STAND-IN for a coding agent. There is no model here: it knows the three changes of vibe.md by heart.

With STALL set to a path, it makes that file half way through the second change, and waits to be interrupted.
"""

import os
import sys
import time
from pathlib import Path

COMMON = 'COMMON = set((Path(__file__).parent.parent / "wordlists/common.txt").read_text().split())\n'


def edit(old: str, new: str) -> None:
    code = Path("tally/count.py")
    if new not in code.read_text():
        code.write_text(code.read_text().replace(old, new))


def add_test(name: str, found: str, wanted: str) -> None:
    with open("tests/test_count.py", "a") as tests:
        tests.write(f"\n    def test_{name}(self):\n        self.assertEqual({found}, {wanted})\n")


title = sys.stdin.readline().removeprefix("# ").strip()
print(f"(stand-in) {title}")
if title == "Ignore letter case":
    edit(", text)", ", text.casefold())")
    add_test("letter_case_is_ignored", 'count("Very very")', '[("very", 2)]')
elif title == "Leave out common words":
    edit("import Counter\n", f"import Counter\nfrom pathlib import Path\n\n{COMMON}")
    if "STALL" in os.environ:
        Path(os.environ["STALL"]).touch()
        time.sleep(600)
    edit("Counter(words)", "Counter(word for word in words if word not in COMMON)")
    add_test("common_words_are_left_out", 'count("The end of the day")', '[("end", 1), ("day", 1)]')
elif title == "Show only the top ten":
    edit("most_common()", "most_common(10)")
    add_test("ten_words_are_shown", 'len(count("b c d e f g h i j k l m"))', "10")
