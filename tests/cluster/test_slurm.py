"""The shipped Slurm profile on a real Slurm of two nodes, on loopback."""

import csv
import json
import os
import pty
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support.jobs import TIMEOUT, cli, environment

from distlangevin.comm.local import library

SLURM = Path(__file__).parents[2] / "launch" / "slurm.sh"
RING = 'steps = 50\n[graph]\nkind = "ring"\nnodes = 8\n[dynamics]\nstep = 0.1\nsigma = 0.1\n'
# While the file `hold` exists, this run would take hours.
HELD = RING.replace("50", "20000") + '[objective]\nkind = "python"\ndim = 1\nsource = "held.py"\n'
HELD_SOURCE = """
import os, time
def value(x, ids):
    return x[:, 0] ** 2 / 2
def gradient(x, ids):
    if os.path.exists("hold"):
        time.sleep(0.2)
    return x.copy()
"""
ON_LOOPBACK = {
    "UCX_NET_DEVICES": "lo",
    "FI_TCP_IFACE": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "lo",
}


class Cluster:
    def __init__(self, conf):
        self.variables = {"SLURM_CONF": conf, **ON_LOOPBACK}

    def ask(self, *words):
        return subprocess.check_output(words, env=environment(**self.variables), text=True, timeout=60)

    def launch(self, config, folder, *words):
        words = "launch", config, "--cluster=slurm", "--set=cluster.ranks_per_node=1", "-o", folder, *words
        done = cli(None, *words, cwd=config.parent, env=self.variables)
        assert done.returncode == 0, done.stderr
        return re.search(r"Submitted batch job (\d+)", done.stdout)[1]

    def wait(self, job, until):
        """Or until the job has ended, so that a failure shows at once."""
        deadline = time.monotonic() + TIMEOUT
        while not until() and job in self.ask("squeue", "--noheader", "--format=%F").split():
            assert time.monotonic() < deadline
            time.sleep(0.3)

    def endings(self, job):
        """Wait for a job. Returns the state and number of restarts of each of its tasks."""
        self.wait(job, until=lambda: False)
        return re.findall(r"JobState=(\w+).*Restarts=(\d+)", self.ask("scontrol", "-o", "show", "job", job))


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("job-*.log"))


def assert_equals_serial_run(config, folder):
    assert cli(None, "run", config, "-o", "serial", cwd=config.parent).returncode == 0
    serial = config.with_name("serial")
    np.testing.assert_allclose(np.load(folder / "state.npy"), np.load(serial / "state.npy"), rtol=0, atol=1e-12)
    steps = [np.loadtxt(path / "series.csv", delimiter=",", skiprows=1, usecols=0) for path in (folder, serial)]
    assert np.array_equal(*steps)
    assert json.loads((folder / "summary.json").read_text())["ranks"] == 2


@pytest.fixture(scope="module")
def slurm():
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))) or os.geteuid():
        pytest.skip("a test Slurm needs root, slurm-wlm and munge")
    if not os.path.ismount("/sys/fs/cgroup"):
        pytest.skip("slurmd needs /sys/fs/cgroup")
    conf = subprocess.check_output([SLURM, "up"], text=True, timeout=90).strip()
    try:
        cluster = Cluster(conf)
        if library().family == "openmpi" and "pmix_v" not in cluster.ask("sh", "-c", "srun --mpi=list 2>&1"):
            pytest.skip("Open MPI needs Slurm's pmix plugin, and so libpmix-dev")
        yield cluster
    finally:
        subprocess.run([SLURM, "down", conf], check=True, timeout=90)


@pytest.mark.thorough
def test_a_job_with_awkward_names(slurm, tmp_path):
    config, folder = tmp_path / "my $ring's 100%j.toml", tmp_path / 'a b $HOME\n"c"'
    config.write_text(RING)
    assert slurm.endings(slurm.launch(config, folder)) == [("COMPLETED", "0")], logs(folder)
    assert "on 2 ranks" in logs(folder)
    assert_equals_serial_run(config, folder)


def test_a_sweep_is_an_array(slurm, tmp_path):
    config, folder = tmp_path / "sweep.toml", tmp_path / "out"
    config.write_text(RING + '[sweep]\n"graph.nodes" = [6, 8, 10]\n')
    job = slurm.launch(config, folder, "--set=cluster.array_tasks=2", "--set=cluster.nodes=1")
    assert slurm.endings(job) == [("COMPLETED", "0")] * 2, logs(folder)
    rows = csv.DictReader((folder / "sweep.csv").read_text().splitlines())
    assert [(row["graph.nodes"], row["status"]) for row in rows] == [(n, "finished") for n in ("6", "8", "10")]


@pytest.mark.thorough
def test_near_its_time_limit_a_job_saves_requeues_and_resumes(slurm, tmp_path):
    config, folder = tmp_path / "held.toml", tmp_path / "out"
    config.write_text(HELD)
    (tmp_path / "held.py").write_text(HELD_SOURCE)
    (tmp_path / "hold").touch()
    job = slurm.launch(config, folder)
    slurm.wait(job, until=(folder / "series.csv").exists)
    assert (folder / "series.csv").exists(), logs(folder)
    # This brings the limit within the warning, so Slurm itself signals, at its next look (every 30 s).
    slurm.ask("scontrol", "update", f"JobId={job}", "TimeLimit=2")
    slurm.wait(job, until=(folder / "checkpoint.npz").exists)
    assert (folder / "checkpoint.npz").exists(), logs(folder)
    (tmp_path / "hold").unlink()
    slurm.ask("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    assert slurm.endings(job) == [("COMPLETED", "1")], logs(folder)
    assert "Interrupted at step" in logs(folder) and "Resuming at step" in logs(folder)
    assert_equals_serial_run(config, folder)


@pytest.mark.thorough
def test_an_interactive_shell_is_not_taken_for_a_launcher(slurm, tmp_path):
    (tmp_path / "ring.toml").write_text(RING)
    typed = (
        "distlangevin run ring.toml > alone 2>&1; "
        "srun --overlap --mpi=none -n 2 env -u PMI_FD -u PMI_RANK distlangevin run ring.toml > copies 2>&1; "
        "exit\n"
    )
    line = ["srun", "-n", "2", "--mpi=pmi2", "--time=5", "--pty", "sh"]
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, typed.encode())
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        subprocess.run(line, cwd=tmp_path, env=environment(**slurm.variables), timeout=120, **streams)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert "on 1 rank" in (tmp_path / "alone").read_text()
    assert "2 copies that cannot see each other" in (tmp_path / "copies").read_text()
