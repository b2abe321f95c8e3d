"""`distlangevin run` and its folder, as a user meets them."""

import json
import re
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from support import cases
from support.jobs import cli, python

import distlangevin
from distlangevin.examples import EXAMPLES

COLUMNS = (
    "step time loss loss_at_mean consensus_error suboptimality distance "
    "rounds edge_messages edge_bytes gradients halo_states mpi_messages mpi_bytes"
)


def test_the_first_example_writes_a_folder_that_runs_again(tmp_path):
    done = cli(3, "run", "karate", "--set", "steps=205", "--set", "record.states_every=100", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("lambda2") == 1
    assert "100%" in done.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert [summary[name] for name in ("format_version", "status", "steps", "ranks")] == [
        1,
        "finished",
        205,
        3,
    ]
    assert (summary["graph"]["nodes"], summary["graph"]["edges"]) == (34, 78)
    series = pd.DataFrame(np.genfromtxt(folder / "series.csv", delimiter=",", names=True, dtype=None))
    assert list(series) == COLUMNS.split()
    assert series["step"].tolist() == [*range(0, 201, 10), 205]
    assert series.equals(distlangevin.load(folder).series)
    with xr.open_dataset(folder / "trajectory.nc") as trajectory:
        assert trajectory["x"].dims == ("step", "particle", "dim")
        assert trajectory["step"].values.tolist() == [0, 100, 200, 205]
        assert np.array_equal(trajectory["x"][-1], np.load(folder / "state.npy"))
        again = distlangevin.run(folder / "config.toml")
        assert np.array_equal(again.trajectory["x"], trajectory["x"])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_objects_are_saved_so_that_the_config_runs_again(form, tmp_path):
    first = distlangevin.run(cases.rule_case("euler"), tmp_path, data=(form(cases.FEATURES), cases.TARGETS))
    assert np.array_equal(distlangevin.run(tmp_path / "config.toml").state, first.state)


def test_a_result_is_not_touched_without_leave(tmp_path):
    distlangevin.run(cases.graph_case("star"), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(distlangevin.InputError, match="already holds a result"):
        distlangevin.run(cases.graph_case("torus"), tmp_path)
    with pytest.raises(distlangevin.InputError, match="stability"):
        distlangevin.run(cases.graph_case("torus"), tmp_path, overwrite=True, set={"dynamics.step": 9})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert len(distlangevin.run(cases.graph_case("torus"), tmp_path, overwrite=True).state) == 20
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("words", [["karate", "--set", "dynamics.stpe=1"], ["karate", "--frobnicate"]])
def test_bad_input_is_printed_once_and_exits_2(words, tmp_path):
    done = cli(3, "run", *words, cwd=tmp_path)
    # Open MPI's launcher adds a framed notice to a failed job, and at times warnings from its event library.
    ours = re.sub(r"-{70,}\n.*?-{70,}\n|\[warn\] Epoll [^\n]*\n", "", done.stderr, flags=re.S)
    assert (done.returncode, done.stdout, ours.count("\n")) == (2, "", 1), done.stderr
    assert ours.startswith("error: ")
    assert not list(tmp_path.iterdir())


def test_divergence_exits_3_and_keeps_the_series(tmp_path):
    (tmp_path / "c.toml").write_text(
        'graph = {kind = "ring", nodes = 6}\nobjective.kind = "rosenbrock"\ndynamics.step = 0.1'
    )
    done = cli(2, "run", "c.toml", "-o", "out", "--set", "record.every=1", cwd=tmp_path)
    result = distlangevin.load(tmp_path / "out")
    assert (done.returncode, result.summary["status"]) == (3, "diverged")
    assert f"Diverged at step {result.columns['step'][-1]}" in done.stderr
    assert 2 < len(result.series) < 20
    with pytest.raises(distlangevin.Diverged):
        distlangevin.run(tmp_path / "c.toml")


def test_agreement_alone_is_not_called_convergence():
    config = cases.graph_case("torus", objective={"kind": "quadratic", "dim": 3}, dynamics={}, steps=10**5)
    agreed = distlangevin.run(config | {"stop": {"consensus_error": 1e-12}})
    assert agreed.summary["status"] == "consensus"
    assert "Optimality was not tested" in agreed.summary["message"]
    assert agreed.columns["consensus_error"][-1] <= 1e-12 < agreed.columns["consensus_error"][-2]
    solved = distlangevin.run(config | {"stop": {"consensus_error": 1e-12, "gradient_norm": 1e-11}})
    assert solved.summary["status"] == "converged"
    assert solved.summary["steps"] > agreed.summary["steps"]


def test_singletons_from_a_mismatched_launcher_are_refused(tmp_path):
    done = cli(None, "run", "karate", cwd=tmp_path, env={"SLURM_STEP_NUM_TASKS": "4"})
    assert done.returncode == 2
    assert "4 copies" in done.stderr


def test_examples_are_listed_and_printed():
    assert [line.split()[0] for line in cli(None, "example").stdout.splitlines()] == list(EXAMPLES)
    assert cli(None, "example", "karate").stdout == EXAMPLES["karate"].read_text()


def test_importing_and_asking_for_help_load_nothing_heavy():
    done = python(None, "-c", "import sys, distlangevin.cli as cli; cli.build_parser(); print(*sys.modules)")
    loaded = {name.partition(".")[0] for name in done.stdout.split()} - set(sys.stdlib_module_names)
    assert "distlangevin" in loaded
    assert not loaded & {"mpi4py", "numpy", "numba", "matplotlib", "pydantic", "rich"}
