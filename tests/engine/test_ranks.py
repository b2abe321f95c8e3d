"""Jobs that need a launcher of their own."""

import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from support import cases
from support.jobs import assert_ledger_equals_shim, cli, counting, python, run_on

import distlangevin
from distlangevin.engine import fetching


def test_inside_three_ranks():
    inside = Path(__file__).parents[1] / "in_ranks"
    done = python(3, "-m", "mpi4py", "-m", "pytest", "-x", "-q", "--with-mpi", "-p", "no:cacheprovider", inside)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" passed") == 3
    assert "skipped" not in done.stdout


@pytest.mark.thorough
def test_thirty_two_ranks_give_the_one_rank_result(tmp_path):
    config = cases.graph_case("torus", graph={"kind": "torus", "shape": [10, 10]})
    alone = distlangevin.run(config)
    assert np.array_equal(run_on(32, [config], tmp_path)[0].state, alone.state)


@pytest.mark.thorough
def test_fetching_ahead_on_a_large_lattice_changes_nothing(tmp_path, monkeypatch):
    large = {"graph": {"kind": "torus", "shape": [601, 601]}, "steps": 3, "partition": {"kind": "block"}}
    config = cases.graph_case("torus", dynamics={"kind": "underdamped", "step": 0.01, "sigma": 0.3}, **large)
    monkeypatch.setattr(fetching, "bind", fetch := Mock(wraps=fetching.bind))
    states = [distlangevin.run(config).state, run_on(2, [config], tmp_path)[0].state]
    monkeypatch.setattr(fetching, "CACHED_NUMBERS", np.inf)
    plain = distlangevin.run(config).state
    assert fetch.call_count == 1
    assert all(np.array_equal(state, plain) for state in states)


@pytest.mark.thorough
def test_a9a_over_geant_on_four_ranks(shared, shim, tmp_path):
    (tmp_path / "a9a.toml").write_text(
        f"""steps = 5000
        graph = {{kind = "file", path = "{shared}/data/graphs/Geant2012.graphml"}}
        objective = {{kind = "logistic", data = "{shared}/data/tables/a9a", l2 = 0.01}}
        dynamics = {{step = 0.2, sigma = 0.001}}
        record = {{every = 100}}"""
    )
    done = cli(4, "run", "a9a.toml", "-o", "out", cwd=tmp_path, preload=counting(shim, tmp_path))
    assert done.returncode == 0, done.stderr
    summary = distlangevin.load(tmp_path / "out").summary
    optimum = json.loads((shared / "data/truth.json").read_text())["tables"]["a9a"]["logistic"]["objective"]
    assert 0 < summary["final"]["loss_at_mean"] - optimum < 1e-3
    assert_ledger_equals_shim([summary], tmp_path)
