"""check, compile, verify and run."""

from tests.sandbox import GOOD_EDIT, VIBEFILE, vibefile


def measure(bench):
    vibe = bench.vibe
    box = bench.small("core")
    bench.report("vibe --version", bench.time([vibe, "--version"], box), 3)
    bench.report("vibe check, one file", bench.time([vibe, "check", VIBEFILE], box), 12)
    bench.report("vibe compile, one file", bench.time([vibe, "compile", VIBEFILE], box), 12)
    bench.report("vibe verify, small repository", bench.time([vibe, "verify", VIBEFILE], box), 14)
    run = [vibe, "run", VIBEFILE, "--executor", GOOD_EDIT]
    bench.report("vibe run, one attempt, small repository", bench.time(run, box, before="git checkout -q ."), 18)

    many = bench.small("many", files={f".vibe/changes/c{n}.vibe": vibefile(title=f"change {n}") for n in range(999)})
    bench.report("vibe check, 1,000 Vibefiles", bench.time([vibe, "check"], many, runs=5), 100)

    large = bench.large
    G = bench.G(large)
    verify = [vibe, "verify", VIBEFILE]
    bench.report("vibe verify, 100,000 files", bench.time(verify, large), 14, 2.5, G)
    bench.report("vibe verify --scope-only, 100,000 files", bench.time([*verify, "--scope-only"], large), 14, 1, G)
    memory = bench.megabytes(verify, large)
    bench.row("vibe verify, 100,000 files: memory", f"{memory:.0f} MB", "80 MB", memory < 80)
    seconds = bench.time([*run, "--allow-dirty"], large, before="git checkout -q app/main.py", runs=3)
    bench.report("vibe run, one attempt, 100,000 files", seconds, G=G)
    large.sh("git checkout -q app/main.py")
