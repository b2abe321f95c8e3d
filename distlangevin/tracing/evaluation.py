"""Evaluating nodes in NumPy. Coordinates run along the last axis, and the other axes broadcast."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from distlangevin.jit.kernel import is_compilable
from distlangevin.tracing.nodes import SHARED, Formula, Kind, Node
from distlangevin.tracing.ufuncs import on_arrays

Values = dict[Node, Any]
# Gives the value of a node that depends on the problem, such as a gradient, from the values of its inputs.
Environment = Callable[..., Any]


def evaluate(nodes: Iterable[Node], values: Values, environment: Environment) -> Values:
    """Add to `values` those of `nodes` that it lacks. Inputs must come before their users."""
    for node in nodes:
        if node not in values:
            values[node] = _value(node, [values[each] for each in node.inputs], environment)
    return values


def _value(node: Node, inputs: list[Any], environment: Environment) -> Any:
    match node.kind:
        case Kind.UFUNC:
            return on_arrays(node.detail, *inputs)
        case Kind.CONSTANT | Kind.ROW:
            return node.detail
        case Kind.ZEROS:
            return 0.0
        case Kind.COPY:
            return inputs[0]
        case Kind.COEFFICIENT:
            (coefficients, place), (step, step_size, sigma) = node.detail, np.broadcast_arrays(*inputs)
            return np.asarray(coefficients(step.astype(np.int64), step_size, sigma)[place], float)
        case Kind.REDUCE:
            return getattr(np, node.detail)(np.atleast_1d(inputs[0]), axis=-1, keepdims=True)
        case Kind.MATMUL:
            return (inputs[0] + np.zeros(len(node.detail))) @ node.detail  # one number may stand for a whole row
        case Kind.NUMPY if node.width == SHARED:
            return np.asarray(node.detail(*inputs), float)
        case Kind.NUMPY:
            result = np.asarray(node.detail(*map(np.copy, inputs)), float)
            return result.reshape(len(result), -1)
        case Kind.FORMULA:
            formula, place = node.detail
            return call_formula(formula, inputs)[place]
    return environment(node, *inputs)


def uncompiled(function: Any) -> Any:
    """The Python function behind a Numba one, or the function itself."""
    return getattr(function, "py_func", function)


def call_formula(formula: Formula, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """A formula's results. It gets copies of the arrays, because it may write to them."""
    if is_compilable(formula.function):  # it is written for one coordinate
        plain = uncompiled(formula.function)
        results = np.frompyfunc(lambda *numbers: plain(*formula.grouped(numbers)), len(inputs), 1)(*inputs)
        return tuple(np.moveaxis(np.array(np.asarray(results).tolist(), float), -1, 0))
    rows = len(inputs) - (formula.arguments[-1] or 0)  # the inputs after these are the shared coefficients
    shape = np.broadcast_shapes(*map(np.shape, inputs))
    copies = [np.array(np.broadcast_to(each, shape)) for each in inputs[:rows]]
    results = formula.function(*formula.grouped([*copies, *inputs[rows:]]))
    if not isinstance(results, tuple) or len(results) != formula.results:
        name = formula.function.__qualname__
        raise TypeError(f"{name} must return a tuple of {formula.results} fields: sent, then kept")
    return results
