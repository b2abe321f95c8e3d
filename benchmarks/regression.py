"""The headline workloads beside an earlier commit, in turns on one core.

python benchmarks/regression.py [COMMIT [WORKLOAD ...]]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import WORKLOADS, pin, table

ROOT, RELEASE, TURNS = Path(__file__).parents[1], "b0b36bc", 5


def serve():
    """Answer each line "WORKLOAD STEPS RECORD_EVERY" with the processor time of such a run."""
    import distlangevin
    from distlangevin.engine.settings import Record

    for line in sys.stdin:
        name, steps, every = line.split()
        config = WORKLOADS[name][1]
        record = {"every": int(every)} | ({"probe": False} if "probe" in Record.model_fields else {})
        began = time.process_time()
        distlangevin.run(config | {"steps": int(steps), "record": record})
        print(time.process_time() - began, flush=True)


def worker(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, __file__, "--serve"], env=os.environ | {"PYTHONPATH": str(folder)}, **pipes
    )


def seconds(process, *words):
    print(*words, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def measure(commit=RELEASE, *names):
    pin()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit, "distlangevin"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        with worker(folder) as old, worker(ROOT) as new:
            runs = [(old, 100), (new, 100), (old, 10), (new, 10)]
            for name in names or WORKLOADS:
                particles, config = WORKLOADS[name]
                # A run of a tenth of the steps has the same set-up and closing, which the difference leaves out.
                lengths = config["steps"], config["steps"] // 10
                times = [
                    [[seconds(process, name, steps, *keys) for steps in lengths] for process, *keys in runs]
                    for _ in range(TURNS)
                ]
                long, short = ([min(turn[k][place] for turn in times) for k in range(len(runs))] for place in (0, 1))
                ns = [(a - b) / (lengths[0] - lengths[1]) / particles * 1e9 for a, b in zip(long, short, strict=True)]
                ratios = ns[1] / ns[0], ns[3] / ns[2]
                rows.append([name, f"{ns[0]:,.1f}", f"{ns[1]:,.1f}", *(f"{ratio:.2f}" for ratio in ratios)])
    header = ["workload", f"{commit}, ns", "now, ns", "ratio", "ratio, recording every 10"]
    return table(header, rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        print(measure(*sys.argv[1:]))
