"""The stand-in for an array with a row for each particle, on which a rule's arithmetic is recorded."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from distlangevin.errors import InputError
from distlangevin.tracing.nodes import SCALAR, SHARED, VECTOR, Kind, Node
from distlangevin.tracing.tape import Tape

# `&`, `|` and `~` combine the results of comparisons, which are held as numbers.
LOGICAL = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "invert": "logical_not"}


class Symbol(NDArrayOperatorsMixin):
    """Operators and NumPy's functions work on it as on an array. Common ones compile, and the rest call NumPy."""

    def __init__(self, tape: Tape, node: Node) -> None:
        self.tape, self.node = tape, node

    def __bool__(self) -> bool:
        return self.tape.decide(self.node)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise InputError("a rule's values have no numbers yet. Pass code that needs them to op.numpy(function, ...)")

    __float__ = __index__ = __iter__ = __len__ = __array__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # A symbol never changes, so `x -= y` makes a new one, which Python then binds to the name x.
        if not isinstance(options.pop("out", (self,))[0], Symbol):
            self.__array__()
        name = LOGICAL.get(ufunc.__name__, ufunc.__name__)
        if method != "__call__" or options or not hasattr(np, name):
            return self._through_numpy(getattr(ufunc, method), operands, options)
        if name == "matmul":
            return self._times_matrix(*operands)
        if name == "power" and isinstance(operands[1], int | float) and operands[1] in (2, 0.5):
            name, operands = "square" if operands[1] == 2 else "sqrt", operands[:1]
        return self._ufunc(name, *operands)

    def __array_function__(self, function: Any, _: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if function is np.where and len(arguments) == 3:
            return self._ufunc("where", *arguments)
        if function is np.clip and len(arguments) == 3 and all(limit is not None for limit in arguments):
            return self._ufunc("minimum", self._ufunc("maximum", *arguments[:2]), arguments[2])
        if function is np.zeros_like:
            return Symbol(self.tape, self.tape.zeros(self.node.width))
        along_row = len(arguments) == 1 and options.get("axis") in (1, -1) and set(options) <= {"axis", "keepdims"}
        if along_row and function in _REDUCTIONS and self.node.width == VECTOR:
            return _REDUCTIONS[function](self)
        return self._through_numpy(function, arguments, options)

    def __getitem__(self, index: Any) -> Symbol:
        # A reduction always keeps its axis, so the usual way of restoring that axis changes nothing.
        if self.node.columns(self.tape.dim) == 1 and index in (np.s_[:, None], np.s_[..., None]):
            return self
        if self.node.width == VECTOR and (column := _column_of(index, self.tape.dim)) is not None:
            is_chosen = np.arange(self.tape.dim) == column
            return self._ufunc("where", is_chosen.astype(float), self, 0.0)._reduced("sum")
        return self._through_numpy(lambda array: array[index], (self,), {})

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return np.sum(self, axis=axis, keepdims=keepdims)  # type: ignore[call-overload]

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return np.mean(self, axis=axis, keepdims=keepdims)  # type: ignore[call-overload]

    def max(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return np.max(self, axis=axis, keepdims=keepdims)  # type: ignore[call-overload]

    def min(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return np.min(self, axis=axis, keepdims=keepdims)  # type: ignore[call-overload]

    def copy(self) -> Symbol:
        return self

    def _ufunc(self, name: str, *operands: Any) -> Symbol:
        return Symbol(self.tape, self.tape.ufunc(name, *(node_of(self.tape, operand) for operand in operands)))

    def _reduced(self, how: str) -> Symbol:
        return Symbol(self.tape, self.tape.node(Kind.REDUCE, (self.tape.as_array(self.node, VECTOR),), how, SCALAR))

    def _times_matrix(self, rows: Any, matrix: Any) -> Symbol:
        if rows is not self or isinstance(matrix, Symbol) or np.shape(matrix) != (self.tape.dim, self.tape.dim):
            return self._through_numpy(np.matmul, (rows, matrix), {})
        if self.node.is_zero:
            return self
        inputs = (self.tape.as_array(self.node, VECTOR),)
        return Symbol(self.tape, self.tape.node(Kind.MATMUL, inputs, np.array(matrix, float), VECTOR))

    def _through_numpy(self, function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Symbol:
        symbols: list[Symbol] = []
        _substituted((arguments, options), symbols.append)

        def call(*arrays: Any) -> Any:
            remaining = iter(arrays)
            positional, named = _substituted((arguments, options), lambda _: next(remaining))
            return function(*positional, **named)

        return Symbol(self.tape, self.tape.numpy(call, tuple(symbol.node for symbol in symbols)))


_REDUCTIONS: dict[Any, Callable[[Any], Any]] = {
    np.sum: lambda rows: rows._reduced("sum"),
    np.mean: lambda rows: rows._reduced("sum") / rows.tape.dim,
    np.max: lambda rows: rows._reduced("max"),
    np.min: lambda rows: -(-rows)._reduced("max"),
    np.linalg.norm: lambda rows: np.sqrt((rows * rows)._reduced("sum")),
}


def _column_of(index: Any, dim: int) -> int | None:
    """k, if the index is [:, k] or [..., k]."""
    match index:
        case (rows, int(column)) if type(index) is tuple and -dim <= column < dim:
            is_every_row = rows is Ellipsis or (isinstance(rows, slice) and rows == slice(None))
            return column % dim if is_every_row else None
    return None


def node_of(tape: Tape, value: Any) -> Node:
    """The node of a symbol, or a new one for a number or a row of numbers."""
    return value.node if isinstance(value, Symbol) else tape.constant(value)


def is_shared(value: Any) -> bool:
    return not isinstance(value, Symbol) or value.node.width == SHARED


def _substituted(value: Any, replace: Callable[[Symbol], Any]) -> Any:
    """Nested arguments, with each symbol replaced."""
    if isinstance(value, Symbol):
        return replace(value)
    if isinstance(value, dict):
        return {name: _substituted(each, replace) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_substituted(each, replace) for each in value)
    return value
