"""What a sweep of 1,000 paper-sized runs spends on each run outside its time loop."""

import tempfile
import time
from pathlib import Path

import distlangevin

CONFIG = {
    "steps": 1000,
    "graph": {"kind": "mean_field", "nodes": 100},
    "objective": {"kind": "quadratic", "dim": 10, "condition": 10},
    "dynamics": {"step": 0.001, "sigma": 0.1},
    "sweep": {"trials": 100, "graph.kind": ["mean_field", "ring"], "graph.strength": [0.5, 1, 2, 4, 8]},
}


def main() -> None:
    distlangevin.sweep(CONFIG, set={"sweep.trials": 1})  # compiles
    with tempfile.TemporaryDirectory() as scratch:
        for name, output in ("in memory", None), ("in a folder", Path(scratch)):
            began = time.perf_counter()
            sweep = distlangevin.sweep(CONFIG, output)
            total = time.perf_counter() - began
            accounts = "compute", "wait", "statistics"
            looping = sum(result.summary["seconds"][account] for result in sweep.results for account in accounts)
            outside = 1e3 * (total - looping) / len(sweep.rows)
            print(f"{name}: {len(sweep.rows):,} runs in {total:.1f} s, {outside:.2f} ms a run outside the loop")
        began = time.perf_counter()
        distlangevin.sweep(CONFIG, scratch)
        print(f"again, with every run finished: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main()
