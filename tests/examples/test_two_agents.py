import re
import shutil

from tests.sandbox import PROJECT


def test_the_careless_agent_is_found_out_and_the_right_rule_is_proposed(box):
    shutil.copytree(PROJECT / "examples/two_agents", box.root, dirs_exist_ok=True)
    (commands,) = re.findall(r"(?s)```sh\n(.*?)```", box.read("README.md"))
    shown = box.sh(commands)
    assert "Difference observed. The arm careful passes more often than careless" in shown
    first = box.vibe("learn", "--json").json["proposals"][0]
    assert (first["block"], first["line"]) == ("scope", 'forbid "deploy/production.toml"')
    assert "debug = true" in (box.folder / "report.html").read_text() and not box.sh("git status --porcelain")
