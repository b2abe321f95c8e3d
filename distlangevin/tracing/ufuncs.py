"""The operations on single numbers that compile into a step's loops."""

from typing import Any

import numpy as np

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_UNARY = "absolute", "sqrt", "sign", "exp", "expm1", "log", "log1p", "tanh", "floor", "ceil", "rint"
_BINARY = "maximum", "minimum", "power", "hypot", "copysign", "remainder", "floor_divide"

# Python source for each operation, by its NumPy name. Truth values are the numbers 1 and 0.
EXPRESSIONS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _INFIX.items()},
    **{name: f"1.0 if {{0}} {sign} {{1}} else 0.0" for name, sign in _COMPARISONS.items()},
    **{name: f"np.{name}({{0}})" for name in _UNARY},
    **{name: f"np.{name}({{0}}, {{1}})" for name in _BINARY},
    "sin": "sin({0})",
    "cos": "cos({0})",
    "negative": "-{0}",
    "square": "{0} * {0}",
    "logical_and": "1.0 if {0} != 0 and {1} != 0 else 0.0",
    "logical_or": "1.0 if {0} != 0 or {1} != 0 else 0.0",
    "logical_not": "1.0 if {0} == 0 else 0.0",
    "where": "{1} if {0} != 0 else {2}",
}


def on_arrays(name: str, *arrays: Any) -> Any:
    """The same operations in NumPy."""
    result = getattr(np, name)(*arrays)
    return result.astype(float) if result.dtype == bool else result
