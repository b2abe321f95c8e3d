"""The kernels for short, dense rows, against the general ones."""

import numpy as np
import pytest
from support import cases

import distlangevin
from distlangevin.objectives.regression import Regression


@pytest.mark.thorough
@pytest.mark.parametrize("estimator", [None, "saga", "svrg"])
def test_batches_in_groups_have_the_bits_of_the_general_kernel(estimator, monkeypatch):
    random = np.random.default_rng(0)
    data = random.normal(size=(1500, 3)), random.random(1500) < 0.5
    objective = {"kind": "logistic", "data": data, "l2": 0.1, "batch": 3, "estimator": estimator}
    config = cases.rule_case("dgd", graph={"kind": "ring", "nodes": 200}, objective=objective, init={"kind": "normal"})
    grouped = distlangevin.run(config)
    monkeypatch.setattr(Regression, "_has_small_batches", lambda *_: False)
    general = distlangevin.run(config)
    assert np.array_equal(grouped.state, general.state)
    assert np.array_equal(grouped.columns["gradients"], general.columns["gradients"])
