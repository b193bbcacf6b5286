"""What one more acceptance item costs, and the memory of a large sum."""

import shutil

from tests.sandbox import VIBEFILE, vibefile

FILES = {
    "data.csv": "name,total\nlamp,1.50\n",
    "data.json": '{"total": 1}',
    "schema.json": '{"type": "object", "required": ["total"]}',
    "index.html": "<!doctype html><p>Hello",
}
SERVE = 'serve "python -m http.server -b 127.0.0.1 $PORT"'
NOTE_CPU = """run 'python -c "import psutil; print(sum(psutil.Process($PPID).cpu_times()[:2]))" >> $OUT/cpu' """
# The name of the row, what comes first, the item, and how many more are timed.
KINDS = (
    ("run", "", 'run "true"', 100),
    ("run, beside a server", SERVE, 'run "true"', 100),
    ("metric", "", 'metric "echo 1" { min 1 }', 100),
    ("file with matches and sum", "", 'file "data.csv" { matches "^lamp" sum "total" 1.5 }', 100),
    ("file with a schema", "", 'file "data.json" { schema "schema.json" }', 100),
    ("http", SERVE, 'http "/data.json" { contains "total" }', 100),
    ("test in a browser", SERVE, 'test "t" { visit "/" see "Hello" }', 20),
    ("run that fails before", "", 'run "grep -q tidy app/main.py" { fails before }', 20),
)


def measure(bench):
    verify = [bench.vibe, "verify", VIBEFILE]
    for name, first, item, more in KINDS:
        if item.startswith("test") and not shutil.which("chromium"):
            bench.row(f"one more item: {name}", "not measured: no chromium on PATH")
            continue
        one, many = (wall_and_own(bench, verify, first + item * count) for count in (1, 1 + more))
        wall, own = ((after - before) / more for before, after in zip(one, many, strict=True))
        measured = f"{own / bench.P:.2f} P of our CPU; {wall * 1000:.1f} ms in all"
        bench.row(f"one more item: {name}", measured, "1 P", own < bench.P)

    row, count = b'1048576,"Corner Books, Leeds",sale,2024-03-01,12.50\n', 2_000_000
    box = bench.small("sum", vibefile(acceptance=f'file "vendor/all.csv" {{ sum "total" {count * 25 // 2} }}'))
    box.write({"vendor/all.csv": b"id,merchant,kind,day,total\n" + row * count})
    name = f"sum of a {len(row) * count / 10**6:.0f} MB CSV"
    bench.row(name, f"{bench.time(verify, box, runs=2):.1f} s")
    memory = bench.megabytes(verify, box)
    bench.row(f"{name}: memory", f"{memory:.0f} MB", "100 MB", memory < 100)
    (box.root / "vendor/all.csv").unlink()


def wall_and_own(bench, verify, items):
    """Our own time is the CPU time of the `vibe` process, without that of commands, git, servers and the browser."""
    box = bench.small("items", vibefile(acceptance=items + NOTE_CPU), FILES)
    return bench.time(verify, box, runs=3), min(map(float, box.noted("cpu").split()))
