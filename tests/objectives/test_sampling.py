"""Mini-batches, SAGA and SVRG against dense textbook versions, and a user's own noise."""

import random as python_random

import numba
import numpy as np
import pytest
from scipy import sparse

import distlangevin
from distlangevin.config.document import read
from distlangevin.jit.views import rows
from distlangevin.noise import Stream, draw
from distlangevin.problem.problem import assemble

random = np.random.default_rng(0)
FEATURES = random.normal(size=(15, 4))
TARGET = random.normal(size=15)
PARTICLES, HELD, BATCH, L2 = 3, 5, 3, 0.1


def problem_of(objective, particles=PARTICLES):
    return assemble(read({"graph": {"kind": "ring", "nodes": particles}, "objective": objective}).validated())


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("estimator", [None, "saga", "svrg"])
def test_estimates_and_their_cost_match_the_textbook(estimator, form):
    table = {"kind": "least_squares", "data": (form(FEATURES), TARGET), "standardize": True, "l2": L2}
    ids = np.array([2, 0])
    objective = problem_of(table | {"batch": BATCH, "estimator": estimator}).objective.shard(ids)
    features = ((FEATURES - FEATURES.mean(0)) / FEATURES.std(0)).reshape(PARTICLES, HELD, -1)[ids]
    targets = (TARGET - TARGET.mean()).reshape(PARTICLES, HELD)[ids]
    x, out, old, cost = np.empty((2, 4)), np.empty((2, 4)), np.zeros(features.shape), 0.0
    estimate = objective.estimate(rows(x), rows(out), seed=5)
    for step in range(12):
        x[:] = random.normal(size=x.shape)
        estimate(step, 0, 2)
        fresh = (np.einsum("irk,ik->ir", features, x) - targets)[..., None] * features
        renews = estimator == "svrg" and step % 5 == 0  # four batches of 3 pass two epochs of 5 rows
        old, cost = (fresh, cost + 1) if renews else (old, cost + BATCH / HELD)
        drawn = (draw(5, Stream.BATCH, ids, 2 * BATCH, step, normal=False)[:, ::2] * HELD).astype(int)
        for i, batch in enumerate(drawn):
            expected = (fresh[i, batch] - old[i, batch]).mean(0) + old[i].mean(0) + L2 * x[i]
            np.testing.assert_allclose(out[i], expected, atol=1e-13)
            if estimator == "saga":
                old[i, batch] = fresh[i, batch]
    np.testing.assert_allclose(objective.evaluations, cost)
    assert not objective.shard(np.arange(2)).evaluations.any()
    if estimator:
        slopes, counts = objective.memory()["estimator_slopes"]
        assert (slopes.shape, counts.tolist()) == ((2 * HELD, 1), [HELD, HELD])


def test_a_batch_of_one_has_the_curvature_of_the_longest_row():
    table = {"kind": "logistic", "data": (sparse.csr_array(FEATURES), TARGET > 0), "standardize": True, "l2": L2}
    longest = np.max(np.sum(((FEATURES - FEATURES.mean(0)) / FEATURES.std(0)) ** 2, axis=1))
    assert problem_of(table | {"batch": 1}).objective.batch_smoothness() == pytest.approx(longest / 4 + L2)
    assert problem_of(table).objective.batch_smoothness() is None
    whole = problem_of(table | {"batch": HELD})
    assert whole.objective.batch_smoothness() == whole.smoothness


OWN = np.random.default_rng(0)


class Noisy:
    def __init__(self):
        self.generators = {"python": python_random.Random(0), "legacy": np.random.RandomState(0)}

    def gradient(self, x, ids):
        return 2 * x + self.generators["python"].random() + self.generators["legacy"].normal(size=x.shape)


def from_global(x, ids):
    return 2 * x + np.random.normal(size=x.shape)  # noqa: NPY002


@numba.njit
def seed_numba():
    np.random.seed(0)  # noqa: NPY002


@numba.njit
def from_numba(x, ids):
    return 2 * x + np.random.standard_normal(x.shape)  # noqa: NPY002


def seeded_gradient(source):
    np.random.seed(0)  # noqa: NPY002
    OWN.bit_generator.state = np.random.default_rng(0).bit_generator.state
    if source == "numba":
        seed_numba()
    normal = np.random.default_rng(0).normal
    return {
        "global": from_global,
        "numba": from_numba,
        "module": lambda x, ids: 2 * x + OWN.normal(size=x.shape),
        "closure": lambda x, ids: 2 * x + normal(size=x.shape),
        "object": Noisy().gradient,
    }[source]


def bowl(x, ids):
    return np.sum(x**2, axis=1)


NOISY = {"steps": 30, "graph": {"kind": "ring", "nodes": 6}, "objective": {"dim": 2, "check": False}}


@pytest.mark.thorough
@pytest.mark.parametrize("source", ["global", "numba", "module", "closure", "object"])
def test_recording_leaves_a_noisy_gradients_path_alone(source):
    plain, watched = (
        distlangevin.run(NOISY | {"record": record}, value=bowl, gradient=seeded_gradient(source))
        for record in ({}, {"every": 1, "gradient_norm": True})
    )
    np.testing.assert_array_equal(plain.state, watched.state)
    assert plain.config["dynamics"]["step"] > 0.1


@pytest.mark.parametrize("gradient", [from_global, lambda x, ids: 2 * x + np.random.default_rng().normal(size=x.shape)])
def test_noise_is_not_taken_for_curvature(gradient):
    problem = problem_of({"kind": "python", "dim": 2, "check": False, "value": bowl, "gradient": gradient})
    assert problem.objective.stochastic
    assert problem.smoothness == pytest.approx(2, rel=0.25)
