import pytest

from vibelang.evals.arms import arms_of
from vibelang.model.config import Config


@pytest.mark.parametrize(
    ("command", "name", "programs"),
    [
        ("KEY='a b' my-agent --key=secret", "my-agent", ["my-agent"]),
        ("python3 -u '/my agents/new.py' {prompt}", "new", ["python3", "/my agents/new.py"]),
        ('node "$PWD/agent.mjs"', "agent", ["node", "./agent.mjs"]),
        ("{repo}/bin/agent", "agent", ["./bin/agent"]),
        ("bash -lc '/opt/agent --plan steps.py'", "bash", ["bash"]),
        ("PATH=/opt/bin agent", "agent", []),
        ("(cd app; agent)", "executor", []),
    ],
)
def test_an_executor_is_named_and_checked_by_what_it_starts(command, name, programs):
    (arm,) = arms_of([], [command], [], Config())
    assert (arm.name, arm.programs) == (name, programs)


def test_arms_are_named_apart_and_default_to_the_configuration():
    arms = arms_of(["codex", "codex"], ["a", "b", "codex"], ["first"], Config(agent="claude"))
    assert [arm.name for arm in arms] == ["codex", "codex-2", "first", "b", "codex-3"]
    assert [arm.name for arm in arms_of([], [], [], Config(agent="claude"))] == ["claude"]
