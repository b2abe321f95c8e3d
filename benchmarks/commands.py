"""Whole commands, as a user waits for them: start-up, first compilation, large runs and peak memory.

python benchmarks/commands.py [GROUP ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from harness import ALL_CORES, table

# isort: split
import psutil

from distlangevin.comm.local import mpirun_command

LANDSCAPE = (
    'objective = {kind = "muller_brown", scale = 1e-3}\ndynamics = {step = 0.01, sigma = 0.01}\nrecord.every = 100\n'
)


def command(folder, *words, ranks=None, **variables):
    """Seconds of wall time, and the peak of the processes' summed memory in MB."""
    line = [*(mpirun_command(ranks) if ranks else []), sys.executable, "-m", "distlangevin", *map(str, words)]
    began, peaks = time.perf_counter(), {}
    job = psutil.Popen(
        line, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while job.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for process in [job, *job.children(recursive=True)]:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks[process.pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        with suppress(psutil.TimeoutExpired):
            job.wait(0.02)
    assert job.returncode == 0, line
    return time.perf_counter() - began, sum(peaks.values())


def seconds(folder):
    return json.loads((folder / "out/summary.json").read_text())["seconds"]


def start_up(folder):
    yield "`--help`", *command(folder, "--help"), ""
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    yield "`run karate`, compiling everything", *command(folder, "run", "karate", "-o", "out", **cache), ""
    yield "`run karate`, warm", *command(folder, "run", "karate", **cache), ""
    for name in ("demo", "averaging"):
        command(folder, "run", name)
        yield f"`run {name}`, warm", *command(folder, "run", name), ""
    command(folder, "run", "karate", ranks=2)
    yield "`run karate` on 2 ranks, warm", *command(folder, "run", "karate", ranks=2), ""
    for line in ("spectrum karate", "predict posterior", "predict karate", "design karate --json", "report out"):
        yield f"`{line}`", *command(folder, *line.split()), ""


def large(folder, name, text, particles, steps, ranks=None, resume=False):
    (folder / "c.toml").write_text(f"steps = {steps}\n{text}")
    words = "run", "c.toml", "-o", "out"
    command(folder, *words, "--overwrite", "--set", "steps=1", ranks=ranks)
    wall, memory = command(folder, *words, "--overwrite", ranks=ranks)
    times = seconds(folder)
    pace = sum(times[part] for part in ("compute", "wait", "statistics")) / particles / steps * 1e9
    yield f"{name}, {steps} steps", wall, memory, f"set-up {times['setup']:.1f} s; {pace:.1f} ns a particle-step"
    if resume:
        yield (
            "... resumed for as many again",
            *command(folder, *words, "--resume", "--set", f"steps={2 * steps}", ranks=ranks),
            "",
        )


def tori(folder):
    for side, ranks in ((316, None), (1000, None), (1000, 2), (3163, 2)):
        text = f'graph = {{kind = "torus", shape = [{side}, {side}]}}\n{LANDSCAPE}'
        yield from large(folder, f"{side} x {side} torus on {ranks or 1}", text, side * side, 100, ranks, side > 1000)
        if (side, ranks) == (1000, 2):
            yield reported(folder, "out", "that run")


def clouds(folder):
    for nodes in (50_000, 500_000):
        graph = f'graph = {{kind = "radius", nodes = {nodes}, radii = [0.00707, 0.01], values = [0.001, 0.01]}}\n'
        rest = 'objective = {kind = "zero", dim = 2}\ndynamics = {step = 0.01, sigma = 1e-4}\nrecord.every = 100\n'
        start = f'init = {{kind = "uniform", high = {(nodes / 50_000) ** 0.5}}}'
        yield from large(folder, f"radius graph of {nodes:,} at one density", graph + rest + start, nodes, 100)


def studies(folder):
    cold = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    yield "`reproduce` on 2 ranks, compiling everything", *command(folder, "reproduce", ranks=2, **cold), ""
    for name in ("messages-vs-gap", "budget"):
        yield f"`sweep {name}` on 4 ranks", *command(folder, "sweep", name, "-o", name, ranks=4), ""
    yield reported(folder, "messages-vs-gap", "the first of those sweeps")


def reported(folder, name, what):
    wall, memory = command(folder, "report", name)
    return (
        f"`report` of {what}",
        wall,
        memory,
        f"the file has {(folder / name / 'report.html').stat().st_size / 1e6:.1f} MB",
    )


GROUPS = {group.__name__: group for group in (start_up, tori, clouds, studies)}


def measure(names=()):
    os.sched_setaffinity(0, ALL_CORES)
    rows = []
    for name in names or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            rows += [
                [what, f"{wall:.2f}", f"{memory:,.0f}", note] for what, wall, memory, note in GROUPS[name](Path(folder))
            ]
    return table(["command", "seconds", "peak MB", "note"], rows)


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
