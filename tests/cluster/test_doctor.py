import json
import platform
import subprocess
import sys

import pytest
from support.jobs import TIMEOUT, cli, environment

from distlangevin.comm import local
from distlangevin.errors import InputError

FIGURES = "latency_seconds", "bandwidth_bytes_per_second"
# What the other family's launcher prints for --version, and sets for its ranks.
STRANGERS = {
    "mpich": ("mpirun (Open MPI) 5.0.0", {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "0"}),
    "openmpi": ("HYDRA build details:", {"MPI_LOCALNRANKS": "2", "PMI_SIZE": "2", "PMI_RANK": "0"}),
}


@pytest.fixture
def stranger(tmp_path):
    path = tmp_path / "mpirun"
    path.write_text(f"#!/bin/sh\necho '{STRANGERS[local.library().family][0]}'\n")
    path.chmod(0o755)
    return path


@pytest.mark.thorough
def test_alone_it_measures_on_two_ranks_and_notices_a_wrong_mpirun_on_the_path(stranger):
    variables = environment()
    variables["PATH"] = f"{stranger.parent}:{variables['PATH']}"
    line = [sys.executable, "-m", "distlangevin", "doctor", "--json"]
    done = subprocess.run(line, env=variables, capture_output=True, text=True, timeout=TIMEOUT)
    found = json.loads(done.stdout)
    assert (done.returncode, found["launcher"], found["match"]) == (1, str(stranger), False)
    (problem,) = found["problems"]
    assert local.mpirun_command(2)[0] in problem
    assert [(host["name"], host["ranks"]) for host in found["hosts"]] == [(platform.node(), 2)]
    assert found["threads"]["OMP_NUM_THREADS"] == "1"
    # Wide enough for any machine, and narrow enough to catch a wrong unit.
    assert 1e-8 < found["latency_seconds"] < 0.1
    assert 1e6 < found["bandwidth_bytes_per_second"] < 1e12
    assert 1e-11 < found["seconds_per_coordinate_step"] < 1e-6


def test_one_rank_gives_a_reason_in_place_of_network_figures():
    done = cli(1, "doctor", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["match"], found["ranks"]) == (0, True, 1)
    assert [found[name] for name in FIGURES] == [None, None] and "two ranks" in found["reason"]


@pytest.mark.thorough
def test_a_job_prints_one_report():
    done = cli(3, "doctor")
    assert done.returncode == 0 and done.stdout.count(local.library().name) == 1
    assert "(ranks: 3," in done.stdout and "not measured" not in done.stdout


def test_without_mpi_it_says_what_to_do(tmp_path):
    done = cli(None, "doctor", env={"MPI4PY_LIBMPI": str(tmp_path / "none.so")})
    assert (done.returncode, done.stderr) == (1, "")
    assert "Library     none found" in done.stdout and "MPI4PY_LIBMPI" in done.stdout


def test_under_the_wrong_launcher_it_names_the_right_one():
    done = cli(None, "doctor", "--json", env=STRANGERS[local.library().family][1])
    found = json.loads(done.stdout)
    assert (done.returncode, found["match"]) == (1, False)
    assert local.mpirun_command(2)[0] in found["problems"][0]


def test_a_launcher_of_another_mpi_is_never_chosen(stranger, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(stranger.with_name("python")))
    monkeypatch.setenv("PATH", environment()["PATH"])
    assert local.mpirun_command(3)[0] != str(stranger)
    monkeypatch.setenv("PATH", str(stranger.parent))
    with pytest.raises(InputError, match="belongs to another MPI"):
        local.mpirun_command(3)
