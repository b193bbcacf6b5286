"""vibe eval: our own cost for each trial, and memory as the trials grow."""

import os

from tests.sandbox import GOOD_EDIT, vibefile

MANY = int(os.environ.get("VIBE_BENCH_TRIALS", 1000))
"""Real trials. 10,000 take some ten minutes."""


def measure(bench):
    box = bench.small("evals", vibefile(acceptance='run "test -s $VIBE_CHANGED"'))

    def command(trials, *flags):
        return [bench.vibe, "eval", "--executor", GOOD_EDIT, "--trials", str(trials), "--threshold", "1", *flags]

    one, more = (bench.time(command(trials), box, runs=7) for trials in (1, 21))
    bench.report("vibe eval, one trial in all", one)
    bench.report("vibe eval, each further trial", (more - one) / 20, 10)

    peaks = []
    for trials in (100, MANY):
        results, page = box.outside / f"{trials}.jsonl", box.outside / f"{trials}.html"
        running = bench.megabytes(command(trials, "--jobs", "2", "--results", str(results)), box)
        reporting = bench.megabytes([bench.vibe, "eval", "report", str(results), "--output", str(page)], box)
        assert page.read_text().count('<details class="trial">') == trials
        peaks.append((running, reporting))
    for name, few, many in zip(("vibe eval", "vibe eval report, the page"), *peaks, strict=True):
        bench.row(f"{name}: memory, 100 and {MANY:,} trials", f"{few:.1f} and {many:.1f} MB", "+10%", many < few * 1.1)
