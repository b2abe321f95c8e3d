"""Autodiff, parameters, batches and generators for a `python` objective."""

import numba
import numpy as np
import pytest
from support.jobs import run_on

import distlangevin
from distlangevin import InputError

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(4, 10, 3))  # ten rows for each particle
CENTRES = POINTS.mean(axis=1)


def config(steps=30, **objective):
    tables = {"graph": {"kind": "ring", "nodes": 4}, "dynamics": {"kind": "nids", "step": 0.5}}
    return {"steps": steps, "objective": {"kind": "python", "dim": 3, **objective}} | tables


def value(x, ids, shift=0.0):
    return ((x - CENTRES[ids] - shift) ** 2).sum(axis=1) / 2


def gradient(x, ids, shift=0.0):
    return x - CENTRES[ids] - shift


def batch_value(x, ids, batch):
    return ((x[:, None] - POINTS[ids[:, None], batch]) ** 2).sum(axis=2).mean(axis=1) / 2


def batch_gradient(x, ids, batch):
    return x - POINTS[ids[:, None], batch].mean(axis=1)


def test_torch_differentiates_a_value():
    torch = pytest.importorskip("torch")
    centres = torch.tensor(CENTRES)
    result = distlangevin.run(config(autodiff="torch"), value=lambda x, ids: ((x - centres[ids]) ** 2).sum(1) / 2)
    expected = distlangevin.run(config(), value=value, gradient=gradient)
    np.testing.assert_allclose(result.state, expected.state, atol=1e-14)


def test_jax_differentiates_a_value_on_a_batch():
    pytest.importorskip("jax")
    result = distlangevin.run(config(5, autodiff="jax", rows=10, batch=2), value=batch_value)
    expected = distlangevin.run(config(5, rows=10, batch=2), value=batch_value, gradient=batch_gradient)
    np.testing.assert_allclose(result.state, expected.state, atol=1e-14)


def test_jax_gets_a_key_for_each_particle():
    jax = pytest.importorskip("jax")

    def tilted(x, ids, key):
        return (x * jax.vmap(lambda one: jax.random.normal(one, (3,)))(key)).sum(axis=1)

    alone = {"graph": {"kind": "empty", "nodes": 200}, "init": {"kind": "zeros"}}
    state = distlangevin.run(config(16, autodiff="jax") | alone, value=tilted).state
    assert state.std(axis=0) == pytest.approx([0.5 * 16**0.5] * 3, rel=0.15)  # a random walk of independent steps


def test_parameters_are_swept():
    given = config(100, parameters={"shift": 0.0}) | {"sweep": {"objective.parameters.shift": [1.0, 2.0]}}
    results = distlangevin.sweep(given, value=value, gradient=gradient).results
    for shift, result in zip([1, 2], results, strict=True):
        np.testing.assert_allclose(result.summary["final"]["mean"], CENTRES.mean(axis=0) + shift)


def test_numba_functions_take_parameters():
    tilt, slope = numba.njit(lambda x, ids, c: x[:, 0] * c[0]), numba.njit(lambda x, ids, c: 0 * x + c)
    given = config(4, parameters={"c": [2.0, 0.0, 0.0]}) | {"init": {"kind": "zeros"}}
    np.testing.assert_allclose(distlangevin.run(given, value=tilt, gradient=slope).state, [[-4, 0, 0]] * 4)


def test_batches_are_those_of_the_compiled_objectives():
    features, targets = POINTS.reshape(40, 3), RANDOM.normal(size=40)

    def residuals(x, ids, batch):
        chosen = 10 * ids[:, None] + batch
        return features[chosen], np.einsum("nbd,nd->nb", features[chosen], x) - targets[chosen]

    functions = {
        "value": lambda x, ids, batch: np.mean(residuals(x, ids, batch)[1] ** 2, axis=1) / 2,
        "gradient": lambda x, ids, batch: np.einsum("nbd,nb->nd", *residuals(x, ids, batch)) / batch.shape[1],
    }
    result = distlangevin.run(config(rows=10, batch=4), **functions)
    compiled = {"objective": {"kind": "least_squares", "data": (features, targets), "batch": 4}}
    expected = distlangevin.run(config() | compiled)
    np.testing.assert_allclose(result.state, expected.state, atol=1e-12)
    for column in ("loss", "gradients"):
        np.testing.assert_allclose(result.columns[column], expected.columns[column])


def test_generators_are_keyed_so_that_ranks_and_resuming_change_nothing(tmp_path):
    whole = config(
        value=lambda x, ids: np.sum(x**2, axis=1) / 2,
        gradient=lambda x, ids, rngs: x + np.array([rng.normal(size=3) for rng in rngs]),
    )
    expected = distlangevin.run(whole)
    distlangevin.run(whole | {"steps": 11}, tmp_path / "run")
    (resumed,) = run_on(2, [(whole, {"output": tmp_path / "run", "resume": True})], tmp_path)
    np.testing.assert_array_equal(resumed.state, expected.state)
    assert expected.columns["consensus_error"][-1] > 0.01


def test_an_argument_with_a_default_stays_the_users_own():
    result = distlangevin.run(config(100), value=value, gradient=lambda x, ids, batch=1.0: batch * gradient(x, ids))
    np.testing.assert_allclose(result.summary["final"]["mean"], CENTRES.mean(axis=0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": {"shfit": 1}}, "shfit is an argument of none.*shift"),
        ({"gradient": batch_gradient}, "set objective.rows"),
        ({"rows": 10, "batch": 2}, "no effect"),
        ({"gradient": lambda x, ids, rng: x}, "supplies are batch and rngs"),
        ({"autodiff": "jax"}, "no gradient"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        distlangevin.run(config(**{"value": value, "gradient": gradient} | keys))
