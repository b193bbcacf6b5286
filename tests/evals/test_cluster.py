"""A real scheduler and real workers, as processes on loopback. Each worker has a folder of its own."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.evals.harness import TIDY, arm, evaluate, lines
from tests.sandbox import BIN, GOOD_EDIT, PROJECT, is_alive, wait_until

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, box):
        self._box, self._processes, self.workers = box, [], {}
        self._file = box.folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", self._file)
        wait_until(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        self.flags = ("--scheduler", json.loads(self._file.read_text())["address"])

    def add_workers(self, *names, **env):
        for name in names:
            words = ("worker", self.flags[1], "--no-nanny", "--nthreads", "1", "--memory-limit", "0")
            self.workers[name] = self._start(name, *words, WORKER=name, **env)
        wait_until(lambda: all("Registered to" in (self._box.folder / name / "log").read_text() for name in names))

    def _start(self, name, *words, **env):
        (home := self._box.folder / name).mkdir()
        with open(home / "log", "w") as log:
            env = {**self._box.env, "TMPDIR": str(home), **env}
            process = subprocess.Popen([BIN / "dask", *words, *LOOPBACK], cwd=home, env=env, stdout=log, stderr=log)
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(box):
    started = Cluster(box.start(TIDY))
    yield started
    started.close()


def test_a_killed_worker_loses_no_trial_and_counts_none_twice_and_a_killed_client_leaves_nothing(box, cluster):
    cluster.add_workers("left", "right")
    script = f"""echo "$WORKER $PWD" >> $OUT/places; {GOOD_EDIT}
        if [ $VIBE_TRIAL = 3 ] && mkdir $OUT/once; then echo $WORKER $$ > $OUT/victim; sleep 100; fi"""
    results = box.outside / "results.jsonl"
    flags = (*arm(box, "agent", script), "--trials", "6", "--results", str(results), *cluster.flags, "--json")
    process = box.spawn("eval", *flags)
    wait_until(lambda: box.noted("victim") and {1, 2} <= {trial["number"] for trial in lines(results)})
    box.root.rename(box.folder / "gone")  # nothing may depend on the client's disk
    victim, agent = box.noted("victim").split()
    cluster.workers[victim].send_signal(signal.SIGKILL)
    (total,) = box.finish(process, 0).json["totals"]
    assert (total["trials"], total["passes"], total["errors"], box.calls) == (6, 6, 0, 7)
    assert sorted(trial["number"] for trial in lines(results)) == [1, 2, 3, 4, 5, 6]
    places = [line.split() for line in box.noted("places").splitlines()]
    assert {worker for worker, _ in places} == {"left", "right"}
    assert all(Path(place).is_relative_to(box.folder / worker) for worker, place in places)
    wait_until(lambda: not is_alive(agent) and not list(box.folder.glob("*/vibe-*")))

    (box.folder / "gone").rename(box.root)
    process = box.spawn("eval", *arm(box, "slow", "echo $$ > $OUT/pid; sleep 100"), *cluster.flags)
    wait_until(lambda: box.noted("pid"))
    process.kill()
    wait_until(lambda: not is_alive(box.noted("pid")) and not list(box.folder.glob("*/vibe-*")))


def test_a_worker_that_lacks_the_agent_or_this_vibelang_is_refused_before_any_trial(box, cluster):
    assert "has no worker" in evaluate(box, GOOD_EDIT, *cluster.flags, status=2).err
    other = shutil.copytree(PROJECT / "vibelang", box.outside / "other/vibelang")
    cluster.add_workers("worker", PYTHONPATH=str(other.parent))
    (box.outside / "my-agent").touch(0o755)
    box.env["PATH"] += f"{os.pathsep}{box.outside}"
    refusal = evaluate(box, GOOD_EDIT, "--executor", "my-agent", *cluster.flags, status=2).err
    assert "the worker tcp://127.0.0.1" in refusal and "there is no my-agent" in refusal
    (other / "newer.py").write_text("NEW = True\n")
    assert "is refused: it has vibelang" in evaluate(box, GOOD_EDIT, *cluster.flags, status=2).err
    (other / "newer.py").unlink()
    box.write({"../out/broken/vibelang.py": "raise ImportError"})
    cluster.add_workers("bare", PYTHONPATH=str(box.outside / "broken"))
    assert "is refused: it cannot import" in evaluate(box, GOOD_EDIT, *cluster.flags, status=2).err
    assert box.calls == 0
