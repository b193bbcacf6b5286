"""`make bench [ARGS="core gate"]`: each `bench_NAME.py` here has `measure(bench)`."""

import sys
from importlib import import_module
from pathlib import Path

from tests.bench.harness import Bench
from tests.sandbox import PROJECT

HERE = Path(__file__).parent
names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
bench = Bench(PROJECT / ".bench")
print(f"P = {bench.P * 1000:.1f} ms\n\n{'Work':<58} {'Measured':<44} Budget")
for name in names:
    import_module(f"tests.bench.bench_{name}").measure(bench)
print(f"\n{bench.over_budget} over budget")
