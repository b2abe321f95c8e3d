"""Time `spectrum` and `predict` as whole commands, and a run's accounting.

Arguments are names of cases, or graph files to give to `spectrum`. With none, all the cases run.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat

import numpy as np
import tomli_w

import distlangevin
from distlangevin.config.document import read
from distlangevin.experiment.accounting import accounting
from distlangevin.theory.tuning.settle import prepare

QUADRATIC = {"steps": 5000, "objective": {"kind": "quadratic", "dim": 10}, "dynamics": {"sigma": 0.01}}


def command(label, *words):
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "distlangevin", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    print(f"{words[0]:10} {label:42} {perf_counter() - start:8.2f} s", flush=True)


def written(folder, config):
    (folder / "config.toml").write_text(tomli_w.dumps(config))
    return folder / "config.toml"


def mesh(folder):
    ids = np.arange(1000**2).reshape(1000, 1000)
    pairs = [np.stack([lines[:-1].ravel(), lines[1:].ravel()], 1) for lines in (ids, ids.T)]
    np.savetxt(folder / "mesh.txt", np.concatenate(pairs), "%d")
    command("a million-node mesh file", "spectrum", folder / "mesh.txt")


def expander(folder):
    graph = {"kind": "random_regular", "nodes": 100_000, "degree": 6}
    command("a 100,000-node expander", "spectrum", written(folder, {"graph": graph}))


def predict(folder):
    graph = {"kind": "random_regular", "nodes": 1000, "degree": 6}
    for kind in ("overdamped", "underdamped", "nonreversible"):
        config = written(folder, QUADRATIC | {"graph": graph, "dynamics": {"kind": kind, "sigma": 0.01}})
        command(f"N = 1,000, d = 10, {kind}", "predict", config, "--ranks", 4, "-o", folder / kind)


def account(folder):
    config = QUADRATIC | {"graph": {"kind": "mean_field", "nodes": 100}}
    result, problem = distlangevin.run(config), prepare(read(config).validated())
    seconds = min(
        repeat(lambda: accounting(problem, result.columns, result.state.mean(0), False, ""), number=1, repeat=50)
    )
    print(f"{'accounting':10} {'N = 100, d = 10, 5,000 steps':42} {1e3 * seconds:8.2f} ms")


CASES = {case.__name__: case for case in (mesh, expander, predict, account)}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        with TemporaryDirectory() as scratch:
            if name in CASES:
                CASES[name](Path(scratch))
            else:
                command(Path(name).name, "spectrum", name)
