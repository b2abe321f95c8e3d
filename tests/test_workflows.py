"""Short forms of the three pieces of research in docs/recipes.md, run from the text of that page."""

import os
import re
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

import distlangevin

RECIPES = (Path(__file__).parents[1] / "docs/recipes.md").read_text("utf-8")
OPTIMIZER, DATA_FILES, _ = re.findall(r"^```python\n(.*?)^```", RECIPES, re.S | re.M)
FILES = dict(re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)^```", RECIPES, re.S | re.M))


@pytest.fixture(autouse=True)
def _folder_with_the_recipes_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def test_an_optimizer_of_ones_own_against_three_baselines_on_a_slow_network(monkeypatch, capsys):
    shorter = {"steps": 1000, "compare.trials": 2, "compare.tolerance": 0.01}
    monkeypatch.setattr(distlangevin, "compare", partial(distlangevin.compare, set=shorter))
    names = {"__name__": __name__}
    exec(OPTIMIZER, names)
    comparison = names["comparison"]
    table = comparison.table
    assert len(OPTIMIZER.splitlines()) <= 25
    assert list(table["reached"]) == [1] * 4
    np.testing.assert_allclose(table["network_seconds"], 0.05 * table["rounds"], rtol=0.05)
    winner = table["method"][table["network_seconds"].idxmin()]
    assert f"“{winner}” reaches suboptimality 0.01 for the fewest seconds" in capsys.readouterr().out
    assert comparison.figure().axes[0].get_xlabel().startswith("seconds on the network\n(per second: 19")
    assert Path("methods/compare.png").exists()


def test_a_network_trained_on_each_agents_file_with_compression_resumes_after_a_signal():
    torch = pytest.importorskip("torch")
    exec(DATA_FILES, {})
    calls, signal_at = [], 200

    def loss(output, target):
        calls.append(None)
        if len(calls) == signal_at:
            os.kill(os.getpid(), signal.SIGTERM)
        return torch.nn.functional.cross_entropy(output, target)

    model = {}
    exec(FILES["network.py"], model)
    shorter = {"steps": 100, "dynamics.step": 0.5, "objective.source": None, "record.every": 20}
    train = partial(distlangevin.run, "train.toml", set=shorter, model=model["model"], loss=loss)
    with pytest.raises(distlangevin.Interrupted) as stopped:
        train("trained")
    assert 0 < stopped.value.result.summary["steps"] < 100
    resumed = train("trained", resume=True)
    assert np.array_equal(resumed.state, train().state)
    assert resumed.columns["loss"][-1] < resumed.columns["loss"][0] / 3
    assert resumed.columns["test_accuracy"][-1] > 0.8


def test_a_posterior_costs_fewer_bytes_on_one_graph_and_fewer_rounds_on_the_other():
    sweep = distlangevin.sweep("graphs.toml", "graphs", set={"steps": 30_000})
    X, y = load_diabetes(return_X_y=True)
    X = X[:, [2, 3, 8]] / X[:, [2, 3, 8]].std(axis=0)
    precision = X.T @ X / 60**2 + np.eye(3) / 100**2
    mean, sd = np.linalg.solve(precision, y @ X / 60**2), np.diag(np.linalg.inv(precision)) ** 0.5
    for run, draw in zip(sweep.results, sweep.draws, strict=True):
        assert np.abs((run.posterior["mean"] - mean) / sd).max() < 0.2
        figures = run.summary["posterior"]
        assert figures["ess_per_message"] == pytest.approx(figures["ess"] / run.summary["final"]["edge_messages"])
        assert draw.measured["edge_messages"] == pytest.approx(1 / figures["ess_per_message"])
        assert draw.measured["rounds"] == pytest.approx(draw.predicted["rounds"], rel=0.5)
    ring, complete = (draw.measured for draw in sweep.draws)
    assert ring["edge_bytes"] < complete["edge_bytes"] and ring["rounds"] > complete["rounds"]
    assert Path("graphs/sweep.png").exists()
