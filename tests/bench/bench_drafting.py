"""`vibe draft`. It has no budget, so the figures only inform. The model's time is not in them."""

from tests.drafting.stand_in import model, plan
from tests.sandbox import PROJECT


def measure(bench):
    draft = [bench.vibe, "draft", "--out", "-"]
    tasks = "".join(f"- [ ] T{number:03} Step {number} of the work\n" for number in range(1000))
    files = {"vibe.md": (PROJECT / "examples/tally/vibe.md").read_text(), "tasks.md": tasks}
    box = bench.small("drafting", files=files)
    for name, label in (("vibe.md", "3 changes"), ("tasks.md", "1,000 changes")):
        seconds = bench.time([*draft, "--from", name, "--allow", "app/**"], box, runs=5)
        bench.report(f"vibe draft --from {name}, {label}", seconds)
    asked = [*draft, "add search", *model(box, plan())]
    bench.report("vibe draft, an instant model", bench.time(asked, box, before='rm -f "$OUT/calls"', runs=5))
    large = bench.large
    seconds = bench.time([*draft, "--from-diff"], large, runs=3)
    bench.report("vibe draft --from-diff, 100,000 files", seconds, G=bench.G(large))
