"""A reduction along a row compiles as a method just as it does as a NumPy function."""

import numpy as np
import pytest

from distlangevin.tracing.evaluation import evaluate
from distlangevin.tracing.formulas import compiled_number
from distlangevin.tracing.nodes import ancestors


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
def test_methods(name):
    rows = np.random.default_rng(0).standard_normal((4, 3))
    argument, result = compiled_number(lambda x: getattr(x, name)(axis=1), 3)
    values = evaluate(ancestors([result]), {argument: rows}, None)
    np.testing.assert_allclose(values[result].ravel(), getattr(rows, name)(axis=1))
