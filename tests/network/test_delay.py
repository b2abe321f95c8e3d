"""What a delay does to convergence, with every key left at its default."""

import numpy as np
import pytest
from support import cases
from support.combinations import GRAPHS

import distlangevin

OBJECTIVE = {"kind": "least_squares", "data": (cases.FEATURES, cases.TARGETS), "l2": 0.1}


def averaging(**communication):
    tables = {"objective": {"kind": "zero", "dim": cases.DIM}, "dynamics": {"kind": "dgd"}, "init": cases.START}
    return distlangevin.run({"steps": 20_000, "graph": cases.GRAPH, "communication": communication} | tables)


@pytest.mark.parametrize("delay", [1, 8, 300])
def test_the_automatic_gain_is_about_half_of_the_known_limit(delay):
    result = averaging(delay=delay)
    limit = 2 * np.sin(np.pi / (4 * delay + 2)) / result.summary["graph"]["lambda_max"]
    assert 0.4 < result.config["communication"]["gain"] / limit <= 0.51
    np.testing.assert_allclose(result.state, np.tile(cases.START.mean(axis=0), (cases.NODES, 1)), atol=1e-3)
    np.testing.assert_allclose(result.state.mean(axis=0), cases.START.mean(axis=0), atol=1e-12)
    if delay < 10:
        assert averaging(delay=delay, gain=0.97 * limit).summary["final"]["consensus_error"] < 1e-20
        with pytest.raises(distlangevin.Diverged):
            averaging(delay=delay, gain=1.05 * limit)


@pytest.mark.parametrize(
    ("kind", "graph", "saver"),
    [
        ("gradient_tracking", "fixed", {"compression": "top_k", "k": 2}),
        ("nids", "fixed", {}),
        ("nids", "exponential", {}),
        ("extra", "cycle", {"every": 2}),
        ("push_diging", "directed", {}),
        ("push_pull", "directed", {"drop": 0.3}),
    ],
)
def test_exact_rules_stay_exact(kind, graph, saver):
    tables = {"graph": GRAPHS[graph].table, "dynamics": {"kind": kind}, "communication": {"delay": 4} | saver}
    result = distlangevin.run({"steps": 100_000, "objective": OBJECTIVE, "stop": {"distance": 1e-18}} | tables)
    assert result.summary["status"] == "converged"


def test_a_sampler_takes_a_smaller_step_and_keeps_its_coupling():
    tables = {"objective": OBJECTIVE, "dynamics": {"sigma": 0.1}, "communication": {"delay": 30}}
    result = distlangevin.run({"steps": 5000, "graph": cases.GRAPH} | tables)
    assert result.config["communication"]["gain"] == 1
    assert result.summary["final"]["consensus_error"] < 1
