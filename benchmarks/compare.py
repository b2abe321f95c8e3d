"""Six methods on a9a over Geant2012, tuned, with five trials each: the wall time on two ranks, and the steps run.

The limit is two minutes. Arguments go to `distlangevin compare`, such as `--set steps=50` for a quick check.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import A9A, REFERENCE, table  # isort: skip

import tomli_w

from distlangevin.comm.local import mpirun_command

METHODS = [
    "dgd",
    "gradient_tracking",
    "extra",
    "nids",
    "proxskip",
    {"name": "NIDS, 4 bits", "dynamics": {"kind": "nids"}, "communication": {"compression": "quantize"}},
]
CONFIG = {
    "steps": 5000,
    "graph": {"kind": "file", "path": str(REFERENCE / "data/graphs/Geant2012.gml")},
    "objective": A9A,
    "compare": {"methods": METHODS, "error": "suboptimality", "tolerance": 1e-6, "cost": "rounds", "trials": 5},
}


def seconds(config, folder, *words, **options):
    command = [*mpirun_command(2), sys.executable, "-m", "distlangevin", "compare", config, "-o", folder, *words]
    began = time.perf_counter()
    subprocess.run(command, check=True, **options)
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as scratch:
        config, folder = Path(scratch, "a9a.toml"), Path(scratch, "timed")
        config.write_text(tomli_w.dumps(CONFIG))
        warm_up = *sys.argv[1:], "--set=steps=1", "--set=compare.trials=1"
        seconds(config, Path(scratch, "compiling"), *warm_up, stdout=subprocess.DEVNULL)
        total = seconds(config, folder, *sys.argv[1:], stdout=subprocess.DEVNULL)
        trial_steps = Counter()
        for run in json.loads((folder / "compare.json").read_text())["runs"]:
            trial_steps[run["method"]] += run["step"]
        tunings = [json.loads(path.read_text()) for path in folder.glob("tuning/*/tuning.json")]
    rows = [
        (each["method"], len(each["runs"]), sum(run["steps"] for run in each["runs"]), trial_steps[each["method"]])
        for each in tunings
    ]
    print(table(("method", "tuning runs", "steps in tuning", "steps in trials"), sorted(rows)))
    print(f"\nOn two ranks, with compiled code cached: {total:.1f} s.")


if __name__ == "__main__":
    main()
