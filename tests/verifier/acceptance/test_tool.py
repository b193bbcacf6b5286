import json

import pytest

from tests.sandbox import GOOD_EDIT, vibefile


def calling(*names):
    events = [{"vibe": "tool", "name": name} for name in names] or [{"vibe": "text", "text": "Done."}]
    return "; ".join([GOOD_EDIT, *(f"echo '{json.dumps(event)}'" for event in events)])


@pytest.mark.parametrize(
    ("item", "names", "status"),
    [
        ('tool "Bash"', ["Read", "Bash"], 0),
        ('tool "Bash"', ["Read"], 1),
        ('tool "Bash" { min 2 max 2 }', ["bash", "run_shell_command"], 0),
        ('tool "Bash" { min 2 }', ["Bash"], 1),
        ('tool "Bash" { max 0 }', [], 0),
        ('tool "run_shell_command" { max 0 }', ["Bash"], 1),
    ],
)
def test_calls_are_counted_under_any_of_their_names(box, item, names, status):
    box.start(vibefile(acceptance=item)).run(calling(*names), status=status)


def test_the_attempts_of_a_round_add_up(box):
    box.start(vibefile(acceptance='tool "Bash" { min 2 }'))
    assert box.run(calling("Bash"), "--json", attempts=3).json["attempts"] == 2


def test_a_failure_names_the_tools_that_were_called(box):
    answer = box.start(vibefile(acceptance='tool "Bsh"')).run(calling("Bash", "Read"), status=1)
    assert "the agent called Bash and Read" in answer.out


def test_an_agent_that_reports_nothing_never_passes(box):
    answer = box.start(vibefile(acceptance='tool "Bash" { max 0 }')).run(GOOD_EDIT, status=2)
    assert "does not report its tool calls" in answer.err
