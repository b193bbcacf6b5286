"""status and --jobs."""

from tests.sandbox import VIBEFILE, vibefile
from vibelang.model.change import Entry
from vibelang.model.verdict import Failure
from vibelang.repo.git import Repository
from vibelang.store.ledger import Attempted, Ended, Ledger, Started


def measure(bench):
    files = {f".vibe/changes/c{n}.vibe": vibefile(title=f"change {n}") for n in range(1000)}
    box = bench.small("status", contract=False, files=files)
    ledger, head = Ledger(Repository(str(box.root))), box.sh("git rev-parse HEAD")
    left = {f"app/f{n}.py": Entry("100644", head) for n in range(3)}
    for n in range(2500):
        name, file = f"{n:010x}", f".vibe/changes/c{n % 1000}.vibe"
        ledger.append(Started(name, name, f"change-{n % 1000}", "0" * 64, name, name, head, name * 2, file=file))
        ledger.append(Attempted(name, 61.5, (Failure("forbidden", "billing/tax.py"),), 0.25, 9000))
        ledger.append(Attempted(name, 30.5, (), 0.12, 4000))
        ledger.append(Ended(name, "passed" if n % 3 else "failed", head, left))
    bench.report(
        "vibe status, 1,000 changes, 10,000 ledger entries",
        bench.time([bench.vibe, "status"], box),
        30,
        1.5,
        bench.G(box),
    )

    changes = "".join(vibefile(f'allow "app/{name}"', title=name) for name in "abcdefgh")
    box = bench.small("jobs", changes)
    agent = 'sleep 5; echo x > app/$(head -1 "$VIBE_PROMPT_FILE" | cut -c3-)'
    command = [bench.vibe, "run", VIBEFILE, "--jobs", "8", "--executor", agent]
    seconds = bench.time(command, box, before="git checkout -q .; git clean -fdq", runs=2)
    bench.row("vibe run --jobs 8, eight agents that wait 5 s", f"{seconds:.1f} s", "8 s", seconds < 8)
