"""Faults end the whole job, with a message and a folder that opens."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from soak import Job, soak
from support.jobs import TIMEOUT, cli, environment, python

import distlangevin

ENDLESS = """
steps = 2_000_000_000
graph = {kind = "torus", shape = [30, 30]}
objective = {kind = "quadratic", dim = 3}
dynamics = {step = 0.01, sigma = 0.1}
record = {every = 100}
"""
FRAGILE = """
def value(x, ids):
    return x[:, 0]

def gradient(x, ids):
    if 7 in ids and x.mean() < -5:
        raise ZeroDivisionError("only on the last rank")
    return 1 + 0 * x
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "endless.toml").write_text(ENDLESS)
    return tmp_path


def stepping(folder):
    series = folder / "out/series.csv"
    return lambda: series.exists() and series.read_text().count("\n") > 3


def embedded_mpi():
    return "Open" not in subprocess.getoutput(f"PATH='{environment()['PATH']}' mpiexec --version")


OTHER_SIGNALS = [pytest.param(number, marks=pytest.mark.thorough) for number in (signal.SIGUSR1, signal.SIGINT)]


@pytest.mark.parametrize("number", [signal.SIGTERM, *OTHER_SIGNALS], ids=lambda number: number.name)
def test_a_signal_checkpoints_and_exits_75(number, folder):
    with Job(2, "endless.toml", "-o", "out", cwd=folder) as job:
        ranks = job.wait_until(stepping(folder))
        # Open MPI's launcher leaves its ranks no time after the other two, so there they go to a rank.
        (job.launcher if number == signal.SIGUSR1 or embedded_mpi() else ranks[-1]).send_signal(number)
        assert job.end()[0] == 75
    summary = distlangevin.load(folder / "out").summary
    assert summary["status"] == "interrupted"
    longer = {"steps": summary["steps"] + 150}
    resumed = distlangevin.run(folder / "endless.toml", folder / "out", resume=True, set=longer)
    whole = distlangevin.run(folder / "endless.toml", set=longer)
    assert np.array_equal(resumed.state, whole.state)
    assert np.array_equal(resumed.columns["step"], whole.columns["step"])


@pytest.mark.thorough
def test_a_second_job_is_refused_and_a_killed_rank_ends_the_first(folder):
    with Job(2, "endless.toml", "-o", "out", "--set", "checkpoint.every_seconds=0.01", cwd=folder) as job:
        ranks = job.wait_until((folder / "out/checkpoint.npz").exists)
        with pytest.raises(distlangevin.InputError, match="Another job"):
            distlangevin.run(folder / "endless.toml", folder / "out", overwrite=True)
        ranks[-1].kill()
        assert job.end()[0] != 0
    left = distlangevin.load(folder / "out")
    assert left.summary["status"] == "running"
    assert len(left.series) > 1


@pytest.mark.thorough
def test_kills_at_random_moments_lose_nothing(tmp_path):
    soak(4, tmp_path)


def test_an_exception_on_one_rank_ends_the_job(tmp_path):
    (tmp_path / "f.py").write_text(FRAGILE)
    (tmp_path / "c.toml").write_text(
        'steps = 100_000_000\ngraph = {kind = "ring", nodes = 8}\npartition.kind = "block"\ndynamics.step = 0.01\n'
        'objective = {kind = "python", dim = 1, source = "f.py"}'
    )
    with Job(3, "c.toml", "-o", "out", cwd=tmp_path) as job:
        job.wait_until(stepping(tmp_path))
        status, errors = job.end()
    assert status == 1
    assert "ZeroDivisionError: only on the last rank" in errors


@pytest.mark.thorough
@pytest.mark.parametrize("extra", ["record.every=1", "record.states_every=100"])
def test_a_full_disk_ends_the_job_with_a_message(extra, folder):
    # Past this limit a write fails as it does on a full disk. It is set once MPI has made its own files.
    script = """
import resource, sys
import distlangevin
from distlangevin.cli import main
distlangevin.run("endless.toml", set={"steps": 1})
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
sys.exit(main(sys.argv[1:]))
"""
    done = python(2, "-c", script, "run", "endless.toml", "-o", "out", "--set", extra, cwd=folder)
    assert done.returncode == 1
    assert done.stderr.count("File too large") == 1
    assert "Traceback" not in done.stderr
    left = distlangevin.load(folder / "out")
    assert len(left.series) > 5
    assert extra == "record.every=1" or left.trajectory["x"].shape == (9, 900, 3)


@pytest.mark.skipif(not os.path.ismount("/proc"), reason="needs a place that even root cannot write to")
def test_a_read_only_folder_is_refused(folder):
    done = cli(2, "run", "endless.toml", "-o", "/proc/results", cwd=folder)
    assert (done.returncode, done.stderr.count("Cannot write results")) == (2, 1)


def two_unlike_ranks(first, second):
    """Each is a folder to start in, and arguments for Python."""
    parts = [["-n", "1", "-wdir", str(where), sys.executable, *words] for where, words in (first, second)]
    line = ["mpiexec", *parts[0], ":", *parts[1]]
    return subprocess.run(line, env=environment(), text=True, capture_output=True, timeout=TIMEOUT)


@pytest.mark.thorough
def test_ranks_must_agree_on_config_and_versions_but_only_root_needs_the_files(folder):
    run = ["run", "endless.toml", "--set", "steps=20"]
    module, elsewhere = ["-m", "distlangevin", *run], folder / "elsewhere"
    elsewhere.mkdir()
    older = "import sys, distlangevin.cli; distlangevin.__version__ = '0.0.1'; sys.exit(distlangevin.cli.main())"
    done = two_unlike_ranks((folder, module), (folder, ["-c", older, *run]))
    assert (done.returncode, done.stderr.count("has distlangevin 0.0.1")) == (2, 1)
    (folder / "edges.txt").write_text("0 1\n1 2\n2 3\n")
    with_file = [*module, "--set", "graph.kind=file", "--set", "graph.path=edges.txt"]
    done = two_unlike_ranks((folder, with_file), (elsewhere, with_file))
    assert done.returncode == 0, done.stderr
    (elsewhere / "endless.toml").write_text(ENDLESS.replace("0.01", "0.02"))
    done = two_unlike_ranks((folder, module), (elsewhere, module))
    assert (done.returncode, done.stderr.count("sees a different config")) == (2, 1)
