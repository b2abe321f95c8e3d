"""The peak memory of each rank with a data file for each particle, against 1.5 times its share plus an allowance.

python benchmarks/particle_files.py [--megabytes 4000] [--files 64] [--ranks 4] [--kind logistic] [--compare]

The files are written to a temporary folder, which needs that much room. `--compare` also runs from one file, which
takes about four times the data in memory, and on one rank.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import distlangevin
from distlangevin.comm.local import mpirun_command

FEATURES = 99


def write_files(folder, files, rows):
    folder.mkdir()
    truth = np.random.default_rng(0).normal(size=FEATURES)
    for particle in range(files):
        random = np.random.default_rng([1, particle])
        features = random.random((rows, FEATURES)) + particle / files
        scores = (features - features.mean(axis=0)) @ truth + random.normal(size=rows)
        np.savez(folder / f"{particle}.npz", X=features, y=np.sign(scores))


def join_files(folder, files):
    parts = [np.load(folder / f"{particle}.npz") for particle in range(files)]
    np.savez(folder / "all.npz", **{name: np.concatenate([part[name] for part in parts]) for name in ("X", "y")})


def config(options, data):
    objective = {"kind": options.kind, "data": str(data), "standardize": True, "intercept": True, "l2": 0.01}
    return {
        "steps": 5,
        "graph": {"kind": "ring", "nodes": options.files},
        "objective": objective,
        "dynamics": {"kind": "nids"},
        "record": {"suboptimality": True},
    }


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def in_rank(options, data, output):
    """A run on tiny files comes first, which shows what Python, the libraries and the compiler take."""
    from mpi4py import MPI

    distlangevin.run(config(options, output.parent / "tiny/{id}.npz"))
    before = peak_megabytes()
    distlangevin.run(config(options, data), output=output)
    peaks = MPI.COMM_WORLD.gather((before, peak_megabytes()))
    if peaks:
        (output.parent / "peaks.json").write_text(json.dumps(peaks))


def launch(ranks, data, output):
    words = [sys.executable, __file__, *sys.argv[1:], "--in-rank", str(data), str(output)]
    subprocess.run([*mpirun_command(ranks), *words], check=True, timeout=1800)
    return distlangevin.load(output), json.loads((output.parent / "peaks.json").read_text())


def main(options, folder):
    write_files(folder / "tiny", options.files, 10)
    write_files(folder / "data", options.files, int(options.megabytes * 1e6 / options.files / 8 / (FEATURES + 1)))
    result, peaks = launch(options.ranks, folder / "data/{id}.npz", folder / "spread")
    share, passed = options.megabytes / options.ranks, True
    for rank, (before, peak) in enumerate(peaks):
        limit = 1.5 * share + (options.allowance or before)
        passed &= peak <= limit
        print(f"rank {rank}: share {share:.0f} MB, peak {peak:.0f} MB ({before:.0f} without data), limit {limit:.0f}")
    print(f"set-up took {result.summary['seconds']['setup']:.1f} s")
    if options.compare:
        alone, _ = launch(1, folder / "data/{id}.npz", folder / "alone")
        join_files(folder / "data", options.files)
        whole, _ = launch(1, folder / "data/all.npz", folder / "whole")
        same, difference = np.array_equal(alone.state, result.state), np.abs(whole.state - result.state).max()
        print(f"same bits as on one rank: {same}; largest difference from one file: {difference:.1e}")
        passed &= same and difference <= 1e-10
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=4000)
    parser.add_argument("--files", type=int, default=64)
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--kind", default="logistic", choices=["logistic", "least_squares", "softmax"])
    parser.add_argument("--allowance", type=float, default=500, help="in MB; 0 takes a rank's peak without data")
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--folder", help="where to make the temporary folder")
    parser.add_argument("--in-rank", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.in_rank:
        in_rank(options, *options.in_rank)
    else:
        with tempfile.TemporaryDirectory(dir=options.folder) as temporary:
            sys.exit(0 if main(options, Path(temporary)) else 1)
