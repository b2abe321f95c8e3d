"""Softmax regression against scikit-learn and against its formula."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support.jobs import run_on

import distlangevin
from distlangevin.jit.views import rows
from distlangevin.objectives.linear_keys import Softmax

RING = {"kind": "ring", "nodes": 4}
RANDOM = np.random.default_rng(0)
# The sizes leave part of a block of rows, of classes and of features over, and a particle has more than one chunk.
FEATURES = RANDOM.normal(1, 2, (302, 37)) * (RANDOM.random((302, 37)) < 0.3)
LABELS = (FEATURES[:, :7] + RANDOM.normal(size=(302, 7))).argmax(axis=1)
KEYS = {"l2": 0.1, "intercept": True, "standardize": True}


def config(steps, dynamics, **objective):
    table = {"kind": "softmax", "data": (FEATURES, LABELS), **KEYS, **objective}
    return {"steps": steps, "graph": RING, "objective": table, "dynamics": dynamics}


@pytest.mark.parametrize(("form", "dtype"), [(np.array, float), (csr_array, float), (np.array, np.float32)])
def test_values_and_gradients_equal_the_formula(form, dtype):
    objective = Softmax(data=(form(FEATURES), LABELS), **KEYS).build(2, seed=0)
    x = np.random.default_rng(1).normal(size=(2, 7 * 38)).astype(dtype)
    values, gradients = np.empty(2), np.empty_like(x)
    objective.value(rows(x), rows(values))(0, 0, 2)
    objective.gradient(rows(x), rows(gradients))(0, 0, 2)
    standard, tolerance = (FEATURES - FEATURES.mean(0)) / FEATURES.std(0), 100 * float(np.finfo(dtype).eps)
    for i, (a, y) in enumerate(zip(np.split(standard, 2), np.split(LABELS, 2), strict=True)):
        weights = x[i, :-7].reshape(7, 37).astype(float)
        scores = a @ weights.T + x[i, -7:]
        slopes = (softmax(scores, axis=1) - np.eye(7)[y]) / len(y)
        loss = -log_softmax(scores, axis=1)[np.arange(len(y)), y].mean()
        assert values[i] == pytest.approx(loss + 0.05 * np.sum(weights**2), rel=tolerance)
        np.testing.assert_allclose(gradients[i], np.append(slopes.T @ a + 0.1 * weights, slopes.sum(0)), atol=tolerance)


@pytest.mark.thorough
def test_digits_reach_the_optimum_of_scikit_learn():
    images, labels = load_digits(return_X_y=True)
    images = images[:, images.any(axis=0)] / 16  # without the blank pixels, the kernels are those of the other tests
    data, test = (images[:1500], labels[:1500]), (images[1500:], labels[1500:])
    fit = LogisticRegression(alpha=0.01 * 1500, solver="newton-cg", tol=1e-13).fit(*data)
    expected = np.append(fit.coef_, fit.intercept_ - fit.intercept_.mean())
    keys = {"l2": 0.01, "standardize": False, "split": "dirichlet", "data": data, "test_data": test}
    tables = {"stop": {"distance": 1e-18}, "record": {"every": 100}}
    result = distlangevin.run(config(20_000, {"kind": "opapc"}, **keys) | tables)
    final = result.summary["final"]
    assert result.summary["status"] == "converged"
    np.testing.assert_allclose(result.state, np.tile(expected, (4, 1)), rtol=0, atol=1e-8)
    assert final["test_accuracy"] == pytest.approx(fit.score(*test))
    assert final["test_loss"] == pytest.approx(log_loss(test[1], fit.predict_proba(test[0])), abs=1e-8)


@pytest.mark.thorough
@pytest.mark.parametrize(("estimator", "l1"), [("saga", None), ("svrg", 0.02)])
def test_estimators_reach_the_exact_optimum_from_any_start(estimator, l1):
    tables = {"init": {"kind": "normal"}, "stop": {"distance": 1e-16}}
    result = distlangevin.run(config(50_000, {"kind": "nids"}, batch=8, estimator=estimator, l1=l1) | tables)
    assert result.summary["status"] == "converged"
    assert np.any(result.state[:, :-7] == 0) == bool(l1)


def test_the_hessian_as_a_product_equals_the_matrix_and_differences():
    function = Softmax(data=(csr_array(FEATURES), LABELS), **KEYS).build(4, seed=0).pooled(4)
    x, direction = np.random.default_rng(2).normal(size=(2, function.dim))
    direction[-7:] -= direction[-7:].mean()
    expected = (function.gradient(x + 1e-6 * direction) - function.gradient(x - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(function.hessian(x) @ direction, expected, atol=1e-7)
    function.dense = False
    np.testing.assert_allclose(function.hessian(x)(direction), expected, atol=1e-7)


@pytest.mark.thorough
def test_ranks_and_resuming_change_no_bit(tmp_path, optional_shim):
    whole = config(40, {"kind": "nids"}, batch=8, estimator="saga", split="dirichlet")
    expected = distlangevin.run(whole)
    distlangevin.run(whole | {"steps": 15}, tmp_path / "run")
    (resumed,) = run_on(3, [(whole, {"output": tmp_path / "run", "resume": True})], tmp_path, optional_shim)
    np.testing.assert_array_equal(resumed.state, expected.state)
    assert resumed.summary["final"]["gradients"] == pytest.approx(expected.summary["final"]["gradients"])


def test_statistics_are_spaced_by_passes_over_the_rows():
    sparing = config(100, {"kind": "nids"}, batch=8, estimator="saga")
    assert distlangevin.run(sparing).columns["step"].tolist() == [0, 50, 100]  # four passes take 302 / 8 steps
    assert len(distlangevin.run(sparing | {"record": {"every": 10}}).columns["step"]) == 11


@pytest.mark.parametrize("target", [np.zeros(302), FEATURES[:, 0] + np.arange(302) / 7])
def test_a_target_without_classes_is_refused(target):
    with pytest.raises(distlangevin.InputError, match="two or more classes"):
        distlangevin.run(config(1, {}, data=(FEATURES, target)))


@pytest.mark.thorough
def test_the_kernels_for_wide_and_narrow_registers_give_the_same_bits(monkeypatch):
    x, gradients = np.random.default_rng(1).normal(size=(2, 7 * 38)), np.empty((2, 2, 7 * 38))
    for wide, out in zip((True, False), gradients, strict=True):
        monkeypatch.setattr("distlangevin.objectives.softmax.HAS_AVX512", wide)
        Softmax(data=(FEATURES, LABELS), **KEYS).build(2, seed=0).gradient(rows(x), rows(out))(0, 0, 2)
    assert np.array_equal(*gradients)
