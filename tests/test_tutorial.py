"""The tutorial's commands are typed as they stand, and print the lines that it shows. `…` stands for any text."""

import re

from markdown_it import MarkdownIt

from tests.sandbox import PROJECT


def test_the_tutorial(box):
    folder, typed = str(box.root), 0
    for token in MarkdownIt().parse((PROJECT / "docs/tutorial.md").read_text()):
        if token.info == "vibe":
            box.write({"greeter/.vibe/changes/greet.vibe": token.content})
        for step in token.content.split("\n$ ") if token.info == "console" else ():
            command, *shown = step.removeprefix("$ ").splitlines()
            *printed, status, folder = box.sh(
                f"cd {folder}; set +e; echo .; {{ {command}\n}} 2>&1; echo $?; pwd"
            ).splitlines()
            assert (status == "0") != any(line.startswith("Failed") for line in shown), (command, printed)
            for line in shown:
                wanted = ".*".join(map(re.escape, line.split("…")))
                assert any(re.fullmatch(wanted, each) for each in printed), (command, line, printed)
            typed += 1
    assert typed > 15
