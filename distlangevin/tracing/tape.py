"""The record of the operations that a rule performs on symbols."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from distlangevin.errors import InputError
from distlangevin.tracing.nodes import SCALAR, SHARED, VECTOR, Kind, Node
from distlangevin.tracing.ufuncs import EXPRESSIONS, on_arrays

SAMPLE_ROWS = 3


class Tape:
    """Makes nodes, each only once, and answers a rule's `if` for the branch that is being traced."""

    def __init__(self, dim: int) -> None:
        self.dim = dim
        self._nodes: dict[Hashable, Node] = {}
        self.begin({})

    def begin(self, conditions: dict[Node, bool]) -> None:
        """Start a branch on which these conditions hold. Any others that come up are taken to be true."""
        self.conditions = dict(conditions)
        self.alternatives: list[dict[Node, bool]] = []
        self.messages: dict[Node, str] = {}
        self.asked: Counter[Kind] = Counter()

    def decide(self, condition: Node) -> bool:
        if condition.kind is Kind.CONSTANT:
            return bool(condition.detail)
        if condition.width != SHARED:
            raise InputError(
                "`if`, `min` and `max` can only test what all particles share, such as op.step or op.coin(p). "
                "For a particle's own values, use np.where, np.minimum or np.maximum"
            )
        if condition not in self.conditions:
            self.alternatives.append(self.conditions | {condition: False})
            self.conditions[condition] = True
        return self.conditions[condition]

    def next_number(self, kind: Kind) -> int:
        """How many operations of a kind this branch has asked for before."""
        self.asked[kind] += 1
        return self.asked[kind] - 1

    def node(self, kind: Kind, inputs: tuple[Node, ...] = (), detail: Any = None, width: int = SHARED) -> Node:
        identity = (detail.shape, detail.tobytes()) if isinstance(detail, np.ndarray) else detail
        key = kind, inputs, identity, width
        if key not in self._nodes:
            self._nodes[key] = Node(kind, inputs, detail, width, len(self._nodes))
        return self._nodes[key]

    def constant(self, value: Any) -> Node:
        array = np.array(value, float)
        if array.size == 1:
            return self.node(Kind.CONSTANT, detail=array.item())
        if array.shape not in ((self.dim,), (1, self.dim)):
            raise InputError(
                f"an array of shape {array.shape} cannot combine with rows of {self.dim} coordinates. "
                "For values by particle, look them up with op.numpy(function, op.id)"
            )
        return self.node(Kind.ROW, detail=array.reshape(1, -1), width=VECTOR)

    def zeros(self, width: int) -> Node:
        return self.constant(0.0) if width == SHARED else self.node(Kind.ZEROS, width=width)

    def as_array(self, node: Node, width: int) -> Node:
        """A node that is held in an array of some width, with a row for each particle."""
        if node.width not in (SHARED, SCALAR, width) and node.columns(self.dim) != 1:
            wanted = f"{self.dim} coordinates" if width == VECTOR else "one number"
            raise InputError(f"{wanted} for each particle expected, but the value has {node.columns(self.dim)}")
        if node.is_zero:
            return self.zeros(width)
        if node.width == width and node.kind not in (Kind.ROW, Kind.ID, Kind.DEGREE):
            return node
        return self.node(Kind.COPY, (node,), width=width)

    def ufunc(self, name: str, *inputs: Node) -> Node:
        widths = {node.width for node in inputs}
        if widths == {SHARED}:
            return self._without_zeros(name, inputs, SHARED) or self.node(Kind.UFUNC, inputs, name)
        if name not in EXPRESSIONS or not widths <= {SHARED, SCALAR, VECTOR}:
            return self.numpy(lambda *arrays: on_arrays(name, *arrays), inputs)
        width = VECTOR if VECTOR in widths else SCALAR
        return self._without_zeros(name, inputs, width) or self.node(Kind.UFUNC, inputs, name, width)

    def _without_zeros(self, name: str, inputs: tuple[Node, ...], width: int) -> Node | None:
        """Drop terms that are known to be 0, so that what they multiply is neither computed nor sent."""
        first, last = inputs[0], inputs[-1]
        if name == "multiply" and (first.is_zero or last.is_zero):
            return self.zeros(width)
        if name in ("divide", "negative") and first.is_zero:
            return self.zeros(width)
        if name in ("add", "subtract") and last.is_zero and first.width == width:
            return first
        if name == "add" and first.is_zero and last.width == width:
            return last
        return None

    def numpy(self, function: Callable[..., Any], inputs: tuple[Node, ...]) -> Node:
        """A call of any NumPy code. One call on sample rows tells how wide its result is."""
        if all(node.width == SHARED for node in inputs):
            return self.node(Kind.NUMPY, inputs, function)
        inputs = tuple(node if node.width == SHARED else self.as_array(node, node.width) for node in inputs)
        rows = SAMPLE_ROWS + 1 if self.dim == SAMPLE_ROWS else SAMPLE_ROWS  # not dim, so that a transposed result shows
        samples = [
            np.float64(1) if node.width == SHARED else np.ones((rows, node.columns(self.dim))) for node in inputs
        ]
        with np.errstate(all="ignore"):
            shape = np.shape(function(*samples))
        if not shape or shape[0] != rows:
            raise InputError(
                "a NumPy function must give a row for each particle, from that particle's rows alone. "
                "Give reductions axis=1"
            )
        columns = int(np.prod(shape[1:]))
        return self.node(Kind.NUMPY, inputs, function, VECTOR if columns == self.dim else columns)
