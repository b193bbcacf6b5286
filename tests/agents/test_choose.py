import json

import pytest

from tests.agents.stand_ins import bare_path, replay, stand_in
from tests.sandbox import GOOD_EDIT, VIBEFILE, vibefile


def configured(box, config, contract=None):
    return bare_path(box.start(contract, {".vibe/config.json": json.dumps(config)}))


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ({}, ["--agent", "claude"], "npm install -g @anthropic-ai/claude-code"),
        ({"agent": "cluade"}, [], "Did you mean `claude`?"),
        ({}, ["--agent", ""], "no agent preset"),
        ({}, ["--agent", "claude", "--executor", "true"], "exclude each other"),
        ({"agent": "claude", "executor": "true"}, [], "sets both"),
        ({"executor": "true"}, ["--model", "big"], "--model needs a preset"),
    ],
)
def test_a_choice_that_cannot_work_starts_nothing(box, config, flags, message):
    assert message in configured(box, config).vibe("run", VIBEFILE, *flags, status=2).err
    assert not box.sh("git for-each-ref refs/vibe")


def test_the_command_line_beats_the_configuration(box):
    stand_in(configured(box, {"executor": "false"}), "claude", f"{GOOD_EDIT}; {replay('claude-edit')}")
    box.vibe("run", VIBEFILE, "--agent", "Claude", "--model", "big")
    assert "--model=big" in box.noted("words1").split("\n")


def test_a_program_of_the_checkout_is_no_agent(box):
    bare_path(box.start(files={"claude": "#!/bin/sh\n"}), "chmod").commit("chmod +x claude")
    box.env["PATH"] += ":."
    assert "not installed" in box.vibe("run", VIBEFILE, "--agent", "claude", status=2).err


def test_the_judge_may_be_another_preset(box):
    configured(box, {"judge": "codex", "executor": GOOD_EDIT}, vibefile(acceptance='judge "Tidy"'))
    verdict = {"type": "agent_message", "text": '{"reason": "It is.", "verdict": "pass"}'}
    (box.outside / "stream").write_text(json.dumps({"type": "item.completed", "item": verdict}))
    stand_in(box, "codex", 'cat "$OUT/stream"')
    box.vibe("run", VIBEFILE)
    assert "read-only" in box.noted("words1") and "+# tidy" in box.noted("prompt1")


def test_a_missing_judge_is_found_before_the_agent_works(box):
    configured(box, {"judge": "codex"}, vibefile(acceptance='judge "Tidy"'))
    assert "Codex is not installed" in box.run(GOOD_EDIT, status=2).err and not box.calls
