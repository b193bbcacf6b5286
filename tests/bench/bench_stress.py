"""Unusual inputs, and the Python API. These have no budgets: they show whether time grows faster than the job."""

from tests.sandbox import GOOD_EDIT, VIBEFILE, vibefile

API = f"""
import time, vibelang
times = []
for _ in range(10):
    began = time.perf_counter()
    vibelang.verify({VIBEFILE!r})
    times.append(time.perf_counter() - began)
print(min(times))
"""


def measure(bench):
    verify = [bench.vibe, "verify", VIBEFILE]
    run = [bench.vibe, "run", VIBEFILE, "--allow-dirty", "--executor", GOOD_EDIT]

    def both(name, box, runs=3):
        G = bench.G(box)
        bench.report(f"vibe verify, {name}", bench.time(verify, box, runs=runs), G=G)
        bench.report(f"vibe run, {name}", bench.time(run, box, before="git checkout -q app/main.py", runs=runs), G=G)

    box = bench.small("api")
    (box.outside / "api.py").write_text(API)
    bench.report("vibelang.verify() in a running process", float(box.sh('python "$OUT/api.py"')))

    deep = {
        "app/" + "".join(f"d{n // 3**level % 3}/" for level in range(9)) + "x/" * 15 + f"f{n}": "x" for n in range(3**7)
    }
    both("2,187 files 25 folders deep", bench.small("deep", files=deep))

    box = bench.small("untracked")
    box.write({f"app/u{n // 500}/f{n}.py": f"{n}\n" for n in range(50_000)})
    both("50,000 untracked files", box, runs=2)
    bench.row("vibe verify, 50,000 untracked files: memory", f"{bench.megabytes(verify, box):.0f} MB")

    box = bench.small("huge")
    box.sh("head -c 500M /dev/urandom > app/dump")
    both("an untracked 500 MB file", box)

    box = bench.small("submodules")
    box.sh('git init -q "$OUT/dep"; cd "$OUT/dep"; touch a; git add a; git commit -qm a')
    box.commit('git checkout -q .; for n in $(seq 20); do git submodule -q add "$OUT/dep" lib/$n; done')
    box.sh(GOOD_EDIT)
    both("20 submodules", box)

    patterns = " ".join(f'allow "**/m{n}/*.{{py,js}}" forbid "**/secret{n}/**/*.key"' for n in range(250))
    box = bench.small("patterns", vibefile(f'allow "app/**" {patterns}'))
    box.write({f"app/m{n // 10}/f{n}.py": "x" for n in range(1000)})
    both("500 patterns, 1,000 changed files", box)

    long = vibefile(more="requirements { " + "".join(f'"Requirement number {n}" ' for n in range(33_000)) + "}")
    box = bench.small("long", long)
    bench.report("vibe check, a 1 MiB Vibefile", bench.time([bench.vibe, "check"], box, runs=3))
    bench.report("vibe fmt, a 1 MiB Vibefile", bench.time([bench.vibe, "fmt", "-"], box, stdin=long.encode(), runs=3))
    both("a 1 MiB Vibefile", box)

    box = bench.small("very-many", files={f".vibe/changes/c{n}.vibe": vibefile(title=f"c {n}") for n in range(9999)})
    bench.report("vibe check, 10,000 Vibefiles", bench.time([bench.vibe, "check"], box, runs=2))
