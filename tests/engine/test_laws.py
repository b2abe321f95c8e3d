"""Means and variances against their closed forms, within five standard errors."""

import numpy as np
import pytest
from scipy import sparse

import distlangevin
from distlangevin.results.checkpoint import Checkpoint

PAIRS, ETA, WEIGHT, SIGMA, H = 20_000, 2.0, 1.5, 0.8, 0.25
T = SIGMA**2 / 2
MODES = np.array([ETA, ETA + 2 * WEIGHT])  # of a pair's sum and of its difference


def pairs(steps, output=None, **dynamics):
    """Independent copies of two linked particles in one well, all starting at (3, 1)."""
    graph = sparse.kron(sparse.eye_array(PAIRS), [[0, WEIGHT], [WEIGHT, 0]], format="csr")
    config = {
        "steps": steps,
        "objective": {"kind": "quadratic", "matrix": [[1.0]]},
        "dynamics": {"step": H, "sigma": SIGMA} | dynamics,
    }
    return distlangevin.run(config, output, graph=graph, init=np.tile([3.0, 1.0], PAIRS))


def by_mode(field):
    return field.reshape(PAIRS, 2) @ np.array([[1, 1], [1, -1]]) / np.sqrt(2)


def assert_law(sample, mean, variance):
    assert np.all(np.abs(sample.mean(0) - mean) < 5 * np.sqrt(variance / len(sample)))
    assert np.all(np.abs(sample.var(0) - variance) < 5 * variance * np.sqrt(2 / len(sample)))


@pytest.mark.parametrize("steps", [1, 3, 60])
@pytest.mark.parametrize("scheme", ["euler", "leimkuhler_matthews"])
def test_overdamped(scheme, steps):
    gain = 1 - H * MODES
    variance = {
        "euler": SIGMA**2 / (MODES * (2 - H * MODES)) * (1 - gain ** (2 * steps)),
        "leimkuhler_matthews": T / MODES * (1 - gain ** (2 * steps - 1)),
    }[scheme]
    assert_law(by_mode(pairs(steps, scheme=scheme).state), gain**steps * np.array([4, 2]) / np.sqrt(2), variance)


def test_baoab(tmp_path):
    h = 0.7
    x = by_mode(pairs(100, tmp_path, kind="underdamped", step=h, friction=1.0).state)
    behind = by_mode(Checkpoint(tmp_path / "checkpoint.npz").reader("p")(2 * PAIRS))
    assert_law(x, 0, T / MODES)
    assert_law(behind - h / 2 * MODES * x, 0, T * (1 - h**2 * MODES / 4))


def test_nonreversible_drift_keeps_the_law():
    objective = {"kind": "quadratic", "matrix": [[1.0, 0.0], [0.0, 0.5]]}
    dynamics = {
        "kind": "nonreversible",
        "step": 0.002,
        "sigma": SIGMA,
        "J": [[0, 1], [-1, 0]],
        "P": [[1, 0.5], [0.5, 2]],
    }
    config = {
        "steps": 3000,
        "graph": {"kind": "empty", "nodes": 10_000},
        "objective": objective,
        "dynamics": dynamics,
    }
    assert_law(distlangevin.run(config | {"record": {"every": 3000}}).state, 0, T / np.array([2.0, 0.5]))


def test_the_mean_particle_takes_one_path_on_every_graph():
    config = {
        "steps": 200,
        "objective": {"kind": "quadratic", "dim": 3},
        "dynamics": {"step": 0.01, "sigma": 0.5},
    }
    means = [
        distlangevin.run(config | {"graph": {"kind": kind, "nodes": 30}}).state.mean(axis=0)
        for kind in ("empty", "ring", "star", "mean_field", "exponential")
    ]
    np.testing.assert_allclose(means[1:], [means[0]] * 4, atol=1e-12)


def test_the_papers_stationary_losses():
    objective = {"kind": "quadratic", "eigenvalues": np.geomspace(0.2, 20, 10).tolist()}
    config = {"steps": 105_000, "objective": objective, "dynamics": {"step": 0.01, "sigma": 0.01}}
    for kind, exact in (("empty", 2.5663e-4), ("mean_field", 1.6095e-4)):
        losses = distlangevin.run(config | {"graph": {"kind": kind, "nodes": 100}}).columns["loss"][501:]
        batches = losses.reshape(25, -1).mean(axis=1)
        assert abs(batches.mean() - exact) < 5 * batches.std(ddof=1) / 5 < 0.03 * exact


def test_de_sgld_approaches_the_posterior_as_the_step_falls():
    random = np.random.default_rng(1)
    features = random.normal(size=(24, 1)) * np.repeat([0.2, 0.5, 1.0, 2.5], 6)[:, None]
    targets = features[:, 0] * np.repeat([4.0, 3.0, 1.0, -1.0], 6) + random.normal(size=24)
    precision = np.sum(features**2) + 1.0
    mean, deviation = features[:, 0] @ targets / precision, precision**-0.5
    objective = {"kind": "least_squares", "data": (features, targets), "l2": 1.0, "reduction": "sum"}
    distances = []
    for step in (0.02, 0.005, 0.0005):
        every = round(0.4 / step)  # several relaxation times, so that samples are nearly independent
        config = {"graph": {"kind": "ring", "nodes": 4}, "objective": objective, "steps": 3000 * every}
        config |= {
            "dynamics": {"kind": "dgd", "step": step, "sigma": 2**0.5},
            "record": {"every": every, "states_every": every},
        }
        sample = distlangevin.run(config).trajectory["x"].values[20:].mean(axis=1)
        distances.append(np.hypot(sample.mean() - mean, sample.std() - deviation) / deviation)
    assert distances[0] > 2 * distances[1] > 4 * distances[2]
    assert distances[2] < 0.15
