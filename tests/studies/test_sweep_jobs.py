"""Sweeps as real jobs: on groups of ranks, in parts, under signals, and the shipped studies."""

import json
import signal
import subprocess
import time
import tomllib

import numpy as np
import pytest
import tomli_w
from support.jobs import TIMEOUT, cli, command, environment

import distlangevin
from distlangevin.examples import EXAMPLES

CONFIG = {
    "steps": 40,
    "graph": {"kind": "ring", "nodes": 6},
    "dynamics": {"step": 0.1, "sigma": 0.5},
    "sweep": {"trials": 2, "graph.nodes": [6, 8], "dynamics.step": [0.1, 50.0]},
}


def written(folder, config=CONFIG):
    (folder / "config.toml").write_text(tomli_w.dumps(config))
    return folder / "config.toml"


def rows_in(folder):
    return json.loads((folder / "sweep.json").read_text())["runs"]


def swept(ranks, config, folder, *words):
    done = cli(ranks, "sweep", config, "-o", folder, *words)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Results are in") == 1
    return rows_in(folder)


def start(ranks, *words):
    line = command(ranks, "-m", "distlangevin", "sweep", *words)
    return subprocess.Popen(line, env=environment(), stdout=subprocess.DEVNULL)


@pytest.mark.thorough
def test_groups_give_the_same_states_and_their_own_traffic(tmp_path):
    alone = distlangevin.sweep(CONFIG, tmp_path)  # its runs, on one rank, must not be taken for these
    rows = swept(4, written(tmp_path), tmp_path, "--ranks-per-run", 2)
    assert [row["status"] for row in rows] == 2 * (2 * ["finished"] + 2 * ["refused"])
    for row, result in zip(rows, alone.results, strict=True):
        if result is not None:
            assert (row["ranks"], row["mpi_messages"]) == (2, 2 * 40)
            assert np.array_equal(distlangevin.load(tmp_path / row["folder"]).state, result.state)


def test_a_typo_is_reported_once(tmp_path):
    done = cli(2, "sweep", written(tmp_path), "--set", "sweep.graph.nodez=[4]", cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.count("error:") == 1 and "Traceback" not in done.stderr


@pytest.mark.thorough
def test_parts_share_a_folder_at_the_same_time(tmp_path):
    config, folder = written(tmp_path), tmp_path / "out"
    assert len(swept(None, config, folder, "--part", "0/3")) == 3
    parts = [start(None, config, "-o", folder, "--part", f"{part}/3") for part in (1, 2)]
    assert [part.wait(TIMEOUT) for part in parts] == [0, 0]
    assert rows_in(folder) == distlangevin.sweep(CONFIG, tmp_path / "whole").rows


@pytest.mark.thorough
@pytest.mark.parametrize(("steps", "trials"), [(2_000_000, 2), (1, 400)], ids=["in a run", "between runs"])
def test_a_signal_ends_the_sweep_and_a_rerun_completes_it(tmp_path, steps, trials):
    config = CONFIG | {"steps": steps, "record": {"every": 10**6}, "sweep": {"trials": trials}}
    job, deadline = start(None, written(tmp_path, config), "-o", tmp_path), time.monotonic() + TIMEOUT
    try:
        while not any(tmp_path.glob("runs/*/summary.json")) and time.monotonic() < deadline:
            time.sleep(0.005)
        job.send_signal(signal.SIGTERM)
        assert job.wait(TIMEOUT) == 75
    finally:
        job.kill()
    rows = rows_in(tmp_path)
    assert len(rows) < trials and (rows[0]["status"] == "interrupted") == (steps > 1)
    again = distlangevin.sweep(config, tmp_path)
    assert list(again.table["step"]) == [steps] * trials
    assert np.array_equal(again.results[0].state, distlangevin.run(config).state)


@pytest.mark.thorough
def test_messages_vs_gap_meets_its_prediction(tmp_path):
    graphs = '[{kind="ring", nodes=16}, {kind="torus", shape=[6, 6]}, {kind="barbell", clique=5, bridge=2}]'
    rows = swept(2, "messages-vs-gap", tmp_path, "--set", f"sweep.graph={graphs}")
    assert len(rows) == 9 and (tmp_path / "sweep.png").exists()
    for row in rows:
        assert row["mpi_messages"] == 2 * row["step"] == pytest.approx(row["predicted_mpi_messages"], rel=0.1)


@pytest.mark.thorough
def test_every_case_of_the_budget_study_converges(tmp_path):
    sweep = distlangevin.sweep("budget", tmp_path)
    assert set(sweep.table["status"]) == {"converged"} and len(sweep.figures) == 2
    assert np.ptp(sweep.table["loss_at_mean"]) < 1e-6


@pytest.mark.thorough
def test_a_shipped_setting_needs_a_tenth_of_the_bytes_on_a9a(shared, tmp_path):
    least = json.loads((shared / "data/truth.json").read_text())["tables"]["a9a"]["logistic"]["objective"]
    study = tomllib.loads(EXAMPLES["budget"].read_text())
    names = "tracking", "NIDS, designed weights, 4 bits"
    study["sweep"]["cases"] = [case for case in study["sweep"]["cases"] if case["name"] in names]
    settings = [
        "graph.kind=file",
        f"graph.path={shared}/data/graphs/Geant2012.graphml",
        f"objective.data={shared}/data/tables/a9a",
        "objective.standardize=false",
        "objective.l2=0.01",
        f"stop={{loss_at_mean={least + 1e-6!r}}}",
    ]
    words = [word for setting in settings for word in ("--set", setting)]
    baseline, thrifty = rows = swept(4, written(tmp_path, study), tmp_path, *words)
    assert distlangevin.load(tmp_path / baseline["folder"]).config["graph"]["weights"] == "metropolis"
    assert all(row["status"] == "converged" and 0 < row["loss_at_mean"] - least <= 1e-6 for row in rows)
    assert 0 < 10 * thrifty["mpi_bytes"] <= baseline["mpi_bytes"]
