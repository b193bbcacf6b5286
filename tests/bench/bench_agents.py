"""The hook, which starts for every tool call, and what the fence adds to a run."""

import json
import shutil

from tests.sandbox import GOOD_EDIT, VIBEFILE

_SAVE_BOUNDS = f"""
import sys, vibelang
from vibelang.agents.scope_bounds import bounds_of
(contract,) = vibelang.compile(open({VIBEFILE!r}).read(), {VIBEFILE!r})
open(sys.argv[1], "wb").write(bounds_of(".", contract, None, "HEAD", ()).encode())
"""


def measure(bench):
    box = bench.small("agents")
    (box.outside / "save.py").write_text(_SAVE_BOUNDS)
    box.sh('python "$OUT/save.py" "$OUT/bounds.json"')
    hook = [bench.python, "-P", "-m", "vibelang", "hook", "claude", str(box.outside / "bounds.json")]
    for name, tool, given, status, budget in (
        ("an edit", "Write", {"file_path": "app/main.py"}, 0, 3),
        ("a command", "Bash", {"command": "pytest -q"}, 0, 3),
        ("a forbidden edit", "Write", {"file_path": "billing/tax.py"}, 2, 3),
        ("an edit out of scope, which asks git", "Write", {"file_path": "docs/new.md"}, 2, None),
    ):
        call = json.dumps({"cwd": str(box.root), "tool_name": tool, "tool_input": given}).encode()
        bench.report(f"vibe hook, {name}", bench.time(hook, box, stdin=call, status=status, runs=40), budget)
    if shutil.which("bwrap"):
        box.env["VIBE_FENCE"] = "on"
        run = [bench.vibe, "run", VIBEFILE, "--executor", GOOD_EDIT]
        bench.report("vibe run, one attempt, behind the fence", bench.time(run, box, before="git checkout -q ."))
