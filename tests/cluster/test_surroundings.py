"""What schedulers, limits and other MPI libraries put around a run."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support.jobs import TIMEOUT, cli, environment, python

import distlangevin
from distlangevin.comm import local
from distlangevin.comm.missing import missing_library_message
from distlangevin.experiment import memory

RING = 'steps = 20\ngraph = {kind = "ring", nodes = 6}\n'
ON_TWO_RANKS = "import distlangevin; print(distlangevin.run('ring.toml', ranks=2).summary['ranks'])"
# Slurm 23.11 and later set these in every allocation.
ALLOCATION = {
    "SLURM_JOB_ID": "7",
    "SLURM_JOBID": "7",
    "HYDRA_BOOTSTRAP": "slurm",
    "HYDRA_LAUNCHER_EXTRA_ARGS": "--external-launcher",
    "I_MPI_HYDRA_BOOTSTRAP": "slurm",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": "--external-launcher",
    "OMPI_MCA_plm_slurm_args": "--external-launcher",
    "PRTE_MCA_plm_slurm_args": "--external-launcher",
}
PTY_SHELL = {"SLURM_PTY_PORT": "40000", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "PMI_SIZE": "4"}
ONE_GIGABYTE = {"steps": 1, "graph": {"kind": "ring", "nodes": 4000}, "objective": {"kind": "zero", "dim": 10_000}}
NOT_THERE = "cannot open shared object file: No such file or directory"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "ring.toml").write_text(RING)
    monkeypatch.chdir(tmp_path)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "words",
    [
        ["-c", ON_TWO_RANKS],
        ["-m", "distlangevin", "launch", "ring.toml", "--cluster=laptop", "--set=cluster.ranks=2"],
        ["-m", "distlangevin", "doctor"],
        ["-m", "distlangevin", "run", "ring.toml"],
    ],
    ids=["ranks", "launch", "doctor", "run"],
)
def test_commands_work_in_an_interactive_allocation_and_ask_slurm_for_nothing(words, tmp_path):
    (tmp_path / "srun").write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\nkill $PPID\n")
    (tmp_path / "srun").chmod(0o755)
    variables = environment(**ALLOCATION, **PTY_SHELL)
    variables["PATH"] = f"{tmp_path}{os.pathsep}{variables['PATH']}"
    done = subprocess.run([sys.executable, *words], env=variables, capture_output=True, text=True, timeout=TIMEOUT)
    assert (done.returncode, (tmp_path / "asked").exists()) == (0, False), done.stdout + done.stderr


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_MEM_PER_NODE": "500"},
        {"SLURM_MEM_PER_CPU": "125", "SLURM_CPUS_ON_NODE": "4"},
        {"SLURM_MEM_PER_CPU": "125", "SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "2(x16),4"},
    ],
)
def test_slurms_memory_limit_is_seen(variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(distlangevin.InputError, match=r"needs about 1\.0 GB .* may use 0\.5 GB"):
        distlangevin.run(ONE_GIGABYTE)


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/task", "job/memory.max"), ("4:memory:/job/task", "memory/job/memory.limit_in_bytes")]
)
def test_the_limit_of_an_enclosing_control_group_is_seen(line, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("12345\n")
    (tmp_path / "cgroup").write_text(f"3:cpu:/other\n{line}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "GROUP_ROOT", tmp_path)
    assert memory.host_memory() == 12345


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce ulimit -v")
def test_ulimit_is_seen():
    script = f"""
import resource, psutil, distlangevin
distlangevin.run("ring.toml")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 500_000_000,) * 2)
distlangevin.run({ONE_GIGABYTE})
"""
    assert (
        "InputError: This run needs about 1.0 GB on rank 0, to which `ulimit -v`" in python(None, "-c", script).stderr
    )


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="other systems count peak memory in other units")
def test_the_estimate_for_long_states_is_within_a_factor_of_two():
    script = """
import pathlib, re, numpy, psutil, distlangevin
from distlangevin.config.document import read
from distlangevin.experiment.memory import needed_by_rank
from distlangevin.theory.tuning.settle import prepare
config = read("ring.toml").changed({"objective": {"kind": "zero", "dim": 200_000}, "graph.nodes": 16, "steps": 2})
distlangevin.run(config.changed({"objective.dim": 2000}))
before = psutil.Process().memory_info().rss
distlangevin.run(config, "out")
used = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) - before
print(needed_by_rank(prepare(config.validated()), numpy.zeros(16, int), 1)[0] / used)
"""
    assert 0.5 < float(python(None, "-c", script).stdout) < 2


def test_a_library_under_mvapichs_name_gets_its_fix(tmp_path, monkeypatch):
    (tmp_path / "libmpi.so.0").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("MPI4PY_LIBMPI", raising=False)
    message = missing_library_message(f"libmpi.so.12: {NOT_THERE}")
    assert f"libmpi.so.12: {NOT_THERE}" in message
    assert f"ln -s {tmp_path}/libmpi.so.0 {sys.prefix}/lib/libmpi.so.12" in message


def test_a_missing_dependency_of_the_library_is_named():
    error = f"cannot load MPI library\nlibfabric.so.1: {NOT_THERE}\nlibmpi.so.40: {NOT_THERE}"
    assert "libfabric.so.1" in missing_library_message(error)


def slurm_script(*settings):
    done = cli(None, "launch", "ring.toml", "--cluster=slurm", "--dry-run", *(f"--set=cluster.{s}" for s in settings))
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_srun_is_told_what_each_mpi_needs():
    assert local.vendor_of("MPI VERSION    : CRAY MPICH version 8.1.28.15 (ANL base 3.4a2)") == "cray"
    assert "srun --mpi=cray_shasta " in slurm_script("mpi=cray")
    intel = slurm_script("mpi=intel", "launcher=srun")
    assert intel.index("export I_MPI_PMI_LIBRARY=") < intel.index("srun --mpi=pmi2 ")
    assert "\nmpiexec.hydra -n" in slurm_script("mpi=intel", "launcher=mpirun")


def test_with_intel_mpi_a_launched_job_saves_on_sigusr1(tmp_path):
    if local.library().vendor != "intel":
        pytest.skip("needs an environment with Intel MPI (impi_rt on PyPI) in place of the mpich extra")
    settings = ["--set=cluster.ranks=2", "--set=steps=2000000000", "--set=record.every=1000"]
    line = [sys.executable, "-m", "distlangevin", "launch", "ring.toml", "--cluster=laptop", "-o", "out", *settings]
    job, series, family = psutil.Popen(line, env=environment()), tmp_path / "out/series.csv", []
    try:
        deadline = time.monotonic() + TIMEOUT
        while not (series.exists() and series.stat().st_size > 1000):
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        family = job.children(recursive=True)
        job.send_signal(signal.SIGUSR1)
        assert job.wait(60) == 75
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(family, timeout=2)[1])
    finally:
        for process in filter(psutil.Process.is_running, [*family, job]):
            process.kill()
    assert distlangevin.load(tmp_path / "out").summary["status"] == "interrupted"
    assert (tmp_path / "out/checkpoint.npz").exists()


def test_a_result_over_two_gibibytes_reaches_every_rank():
    if not os.environ.get("LARGE_TESTS"):
        pytest.skip("takes 12 GB and up to a minute: set LARGE_TESTS=1, with Open MPI")
    script = """
import numpy as np
from distlangevin.comm.channel import open_channel
from distlangevin.comm.ledger import Purpose
with open_channel() as channel:
    large = np.zeros(2**31 + 7 if channel.is_root else 0, np.uint8)
    large[-1:] = 9
    received = channel.broadcast(large, Purpose.SETUP)
    assert (len(received), received[-1]) == (2**31 + 7, 9)
    parts = channel.gather(received if channel.rank == 1 else None, Purpose.SETUP)
    assert not channel.is_root or (len(parts[1]), parts[1][-1]) == (2**31 + 7, 9)
"""
    done = python(2, "-c", script)
    assert done.returncode == 0, done.stderr
