"""The operations that a step is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

# The widths of a value: one number that all particles share, one number for each, or a row of `dim` numbers.
# NumPy functions may also give rows of any other positive width.
SHARED, SCALAR, VECTOR = 0, 1, -1

# The weights of an exchange: the graph's own, 1 on every edge, or the column-stochastic ones of push-sum.
# The result is that Laplacian times the value. But "tree" gives the exact mean, whose Laplacian is the value less that.
Weights = Literal["graph", "unit", "push", "tree"]


class Kind(Enum):
    """What a node computes. The comments give the node's `detail`, where it has one."""

    CONSTANT = auto()  # the number
    STEP = auto()
    STEP_SIZE = auto()
    SIGMA = auto()
    COEFFICIENT = auto()  # a rule's `coefficients` method, and a place in its result
    COIN = auto()  # the number of the draw; the value is uniform on [0, 1)
    FIELD = auto()  # the name
    ID = auto()
    DEGREE = auto()
    ROW = auto()  # an array of `dim` numbers
    ZEROS = auto()
    UFUNC = auto()  # the name of a NumPy ufunc, or "where"
    COPY = auto()
    REDUCE = auto()  # "sum" or "max"
    MATMUL = auto()  # the matrix
    NUMPY = auto()  # a function of arrays that have a row for each particle
    FORMULA = auto()  # a `Formula`, and a place in its result
    GRADIENT = auto()  # the number of the mini-batch
    VALUE = auto()
    PROX = auto()
    NORMAL = auto()  # the number of the draw
    UNIFORM = auto()  # the number of the draw
    EXCHANGE = auto()  # an `Exchange`


class Exchange(NamedTuple):
    weights: Weights
    message: str  # names the value that is sent, and so the public copy that compression keeps of it


class Formula(NamedTuple):
    """A function that cannot run on symbols, and so is called on numbers. It returns a tuple of fields."""

    function: Any
    arguments: tuple[int | None, ...]  # the length of each argument that is a tuple, and None for a single value
    results: int

    def grouped(self, values: Iterable[Any]) -> tuple[Any, ...]:
        """A flat list of values as the function's arguments."""
        remaining = iter(values)
        return tuple(
            next(remaining) if length is None else tuple(next(remaining) for _ in range(length))
            for length in self.arguments
        )


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    kind: Kind
    inputs: tuple[Node, ...]
    detail: Any
    width: int
    number: int  # nodes are numbered as they are made, so inputs have lower numbers

    def columns(self, dim: int) -> int:
        return dim if self.width == VECTOR else self.width

    @property
    def is_zero(self) -> bool:
        return self.kind is Kind.ZEROS or (self.kind is Kind.CONSTANT and self.detail == 0)


def ancestors(nodes: Iterable[Node]) -> list[Node]:
    """Some nodes and all that they depend on, with inputs before their users."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.inputs
    return sorted(found, key=lambda node: node.number)
