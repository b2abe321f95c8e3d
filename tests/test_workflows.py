"""Short forms of three pieces of research, each written from the manual alone."""

import numpy as np
import pytest
from support import cases

import distlangevin

RING = {"kind": "ring", "nodes": 6}
REGRESSION = {"kind": "least_squares", "data": (cases.FEATURES, cases.TARGETS), "split": "by_label"}


def test_an_optimizer_of_ones_own_against_three_baselines_on_a_slow_network(tmp_path):
    class LazyNids(distlangevin.Rule):
        vectors = ("x", "correction")

        def advance(self, state, op):
            x = state.x - op.step_size * op.gradient(state.x) - state.correction
            if op.step % 2:
                return state.replace(x=x)
            pull = op.laplacian(x) / 2
            return state.replace(x=x - pull, correction=state.correction + pull / 2)

    methods = [LazyNids(), "nids", "extra", "gradient_tracking"]
    config = {
        "steps": 600,
        "graph": RING,
        "objective": REGRESSION | {"l2": 0.1},
        "network": {"latency": 0.05, "compute": 0.001},
        "compare": {"methods": methods, "cost": "network_seconds", "trials": 2},
    }
    table = distlangevin.compare(config, tmp_path).table
    assert list(table["reached"]) == [1] * 4
    np.testing.assert_allclose(table["network_seconds"], 0.05 * table["rounds"], rtol=0.05)
    assert list(tmp_path.glob("*.png"))


def test_a_network_trained_on_each_agents_file_with_compression_resumes(tmp_path):
    torch = pytest.importorskip("torch")
    for particle, rows in enumerate(np.array_split(np.arange(len(cases.TARGETS)), 6)):
        np.savez(tmp_path / f"{particle}.npz", X=cases.FEATURES[rows], y=(cases.FEATURES[rows, 0] > 0).astype(int))
    objective = {
        "kind": "torch",
        "data": str(tmp_path / "{id}.npz"),
        "model": lambda: torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2)),
        "loss": torch.nn.functional.cross_entropy,
        "batch": 4,
    }
    config = {"steps": 60, "graph": RING, "objective": objective, "communication": {"compression": "quantize"}}
    config |= {"dynamics": {"kind": "dsgd", "step": 0.3}}
    distlangevin.run(config | {"steps": 25}, tmp_path / "run")
    resumed = distlangevin.run(config, tmp_path / "run", resume=True)
    assert np.array_equal(resumed.state, distlangevin.run(config).state)
    assert resumed.columns["loss"][-1] < resumed.columns["loss"][0] / 3


def test_a_posterior_costs_fewer_messages_on_one_of_two_graphs():
    config = {"steps": 30_000, "objective": REGRESSION, "posterior": {"prior_scale": 1.0, "noise_scale": 1.0}}
    runs = {kind: distlangevin.run(config | {"graph": {"kind": kind, "nodes": 6}}) for kind in ("path", "complete")}
    precision = cases.FEATURES.T @ cases.FEATURES + np.eye(3)
    mean, sd = np.linalg.solve(precision, cases.TARGETS @ cases.FEATURES), np.diag(np.linalg.inv(precision)) ** 0.5
    for run in runs.values():
        assert np.abs((run.posterior["mean"] - mean) / sd).max() < 0.2
        figures = run.summary["posterior"]
        assert figures["ess_per_message"] == pytest.approx(figures["ess"] / run.summary["final"]["edge_messages"])
