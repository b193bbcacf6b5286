import pytest

from tests.sandbox import GOOD_EDIT, vibefile


class Judged(dict):
    """The checks of a verdict by name."""

    def __init__(self, answer):
        super().__init__((check["name"], {"detail": "", "output": "", **check}) for check in answer.json["checks"])
        self.verdict, self.statuses = answer.json, answer.checks

    def fails(self, name, *causes):
        check = self[name]
        assert check["status"] == "failed", check
        for cause in causes:
            assert cause in f"{check['detail']}\n{check['output']}", check

    def passes(self, *names):
        assert [self[name] for name in names if self[name]["status"] != "passed"] == []


@pytest.fixture
def judge(box):
    """Commits a contract with these items, does the work, and verifies it."""

    def judge(items, *flags, work=GOOD_EDIT, files=None, more="", status=1):
        box.start(vibefile(acceptance=items, more=more), files).sh(work)
        return Judged(box.verify(*flags, status=status))

    return judge
