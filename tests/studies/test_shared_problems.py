"""Trials of one problem, what a study builds only once, and the keywords that all entry points share."""

import networkx as nx
import numpy as np
import pytest

import distlangevin
from distlangevin.objectives.linear_keys import LeastSquares

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=60)
CONFIG = {
    "seed": 3,
    "steps": 300,
    "graph": {"kind": "random_regular", "nodes": 10, "degree": 3},
    "objective": {"kind": "least_squares", "data": DATA, "split": "random"},
    "dynamics": {"kind": "dgd", "step": 0.1},
}


def test_a_trial_changes_the_start_and_keeps_the_problem():
    first, second, reseeded = (distlangevin.run(CONFIG, set=keys) for keys in ({}, {"trial": 1}, {"seed": 4}))
    assert first.columns["loss"][0] != second.columns["loss"][0] != reseeded.columns["loss"][0]
    # DGD's fixed point depends on the graph and the split, and not on the start.
    np.testing.assert_allclose(second.state, first.state, atol=1e-6)
    assert np.abs(reseeded.state - first.state).max() > 1e-2
    assert "trial" not in first.config and second.config["trial"] == 1


def test_a_trial_draws_its_own_batches():
    keys = {"init.kind": "zeros", "objective.batch": 2}
    first, again, second = (distlangevin.run(CONFIG, set=keys | {"trial": trial}).state for trial in (1, 1, 2))
    assert (first == again).all() and (first != second).all()


def test_a_sweep_builds_each_objective_once_and_gives_the_same_bits(monkeypatch):
    built, build = [], LeastSquares.build
    monkeypatch.setattr(LeastSquares, "build", lambda self, *rest: built.append(self.l2) or build(self, *rest))
    sweep = distlangevin.sweep(CONFIG | {"sweep": {"objective.l2": [0.1, 0.2], "dynamics.step": [0.1, 0.05]}})
    assert built == [0.1, 0.2]
    alone = distlangevin.run(CONFIG, set={"objective.l2": 0.2, "dynamics.step": 0.05})
    np.testing.assert_array_equal(sweep.results[3].state, alone.state)


@pytest.mark.thorough
def test_run_predict_and_sweep_take_the_same_objects():
    config = {"steps": 20, "objective": {"kind": "least_squares"}, "dynamics": {"kind": "dgd", "step": 0.1}}
    objects = {"graph": nx.path_graph(5), "data": DATA, "init": np.ones((5, 3))}
    loss = distlangevin.run(config, **objects).columns["loss"]
    np.testing.assert_allclose(distlangevin.predict(config, **objects).columns["loss"], loss)
    swept = distlangevin.sweep(config | {"sweep": {"trials": 2}}, ranks=2, **objects)
    np.testing.assert_allclose(swept.table["loss"], loss[-1])
    assert list(swept.table["ranks"]) == [2, 2]
    with pytest.raises(TypeError, match="Did you mean 'graph'"):
        distlangevin.run(config, graf=None)


def test_a_sweep_over_trial_keeps_the_graph():
    table = distlangevin.sweep(CONFIG | {"steps": 1, "sweep": {"trial": [0, 1, 2]}}).table
    assert list(table["trial"]) == [0, 1, 2]
    assert (table["lambda2"].nunique(), table["loss"].nunique()) == (1, 3)
