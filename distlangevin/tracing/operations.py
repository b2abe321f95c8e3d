"""What a rule is given: its particle's `State`, and the `Operations` that it may ask for."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from distlangevin.errors import InputError, nearest
from distlangevin.tracing.nodes import SCALAR, SHARED, VECTOR, Exchange, Kind, Node, Weights
from distlangevin.tracing.symbol import Symbol, is_shared, node_of
from distlangevin.tracing.tape import Tape

Value = Any  # a symbol, a number, or a row of numbers


@dataclass(frozen=True)
class Context:
    """What the operations depend on, besides the rule."""

    dim: int
    has_objective: bool = True
    proximal: bool = False  # the objective has a penalty or a constraint
    every: int = 1  # steps for each one with exchanges
    rounds: int = 1  # wherever the rule mixes once
    spectrum: tuple[float, float] | None = None  # lambda2 and lambda_max, if those rounds take Chebyshev weights
    unreliable: bool = False  # messages may be lost
    dual_gain: float = 1.0


class State(SimpleNamespace):
    """A particle's fields, by name."""

    def replace(self, **fields: Value) -> Self:
        """A state in which some fields have new values."""
        for name in fields:
            if name not in vars(self):
                raise InputError(f"{name!r} is not among its `vectors` or `scalars`. {nearest(name, vars(self))}")
        return type(self)(**vars(self) | fields)


class Operations:
    """Everything that a rule cannot do with arithmetic alone. Only results that reach the next state are computed."""

    def __init__(self, tape: Tape, context: Context, noisy: bool) -> None:
        self._tape, self._context = tape, context
        self.dim = context.dim
        self.step = self._symbol(Kind.STEP)  # counts from 0
        self.step_size = self._symbol(Kind.STEP_SIZE)
        self.sigma = self._symbol(Kind.SIGMA) if noisy else Symbol(tape, tape.constant(0.0))
        self.id = self._symbol(Kind.ID, width=SCALAR)
        self.degree = self._symbol(Kind.DEGREE, width=SCALAR)  # how many particles this one ever hears
        self.zeros = self._symbol(Kind.ZEROS, width=VECTOR)
        # A dual update is scaled by this: the share of steps that exchange, and less where links lag or switch.
        self.exchange_share = context.dual_gain / context.every
        self.unreliable = context.unreliable  # whether a particle may hear nothing for a long time

    def replace(self, **operations: Any) -> Self:
        """These operations with some replaced, to hand to a rule that this one wraps."""
        changed = copy(self)
        for name, operation in operations.items():
            if not hasattr(self, name):
                raise InputError(f"there is no op.{name} to replace")
            setattr(changed, name, operation)
        return changed

    # The objective

    def gradient(self, x: Value, batch: int | None = None) -> Value:
        """The gradient of f_i at x. Each call in a step draws its own mini-batch, unless calls give one `batch`."""
        number = self._tape.next_number(Kind.GRADIENT)
        if not self._context.has_objective:
            return self.zeros
        return self._symbol(Kind.GRADIENT, self._vector(x), detail=number if batch is None else batch, width=VECTOR)

    def value(self, x: Value) -> Value:
        """f_i(x), on all of the particle's data."""
        return self._symbol(Kind.VALUE, self._vector(x), width=SCALAR)

    def prox(self, x: Value, scale: Value = None) -> Value:
        """The proximal map of `scale` times the penalty and the constraint; by default, of the step size times them."""
        if not self._context.proximal:
            return x
        scales = self._tape.as_array(node_of(self._tape, self.step_size if scale is None else scale), SCALAR)
        return self._symbol(Kind.PROX, self._vector(x), scales, width=VECTOR)

    # The graph

    def laplacian(self, value: Value, name: str | None = None) -> Value:
        """L times a value: sum_j A_ij (v_i - v_j). `name` labels the message, in checkpoints of compressed runs."""
        rounds, spectrum = self._context.rounds, self._context.spectrum
        if rounds == 1 and spectrum is None:
            return self._exchange(value, "graph", name)
        if not self._exchanges():
            return self._zeros_like(value)
        if spectrum is not None:
            return value - _chebyshev(lambda each: self._exchange(each, "graph"), value, rounds, *spectrum)
        return value - self._repeated(value, "graph")

    def mix(self, value: Value) -> Value:
        """W times a value, with W = I - L."""
        return value - self.laplacian(value)

    def chebyshev(self, value: Value, rounds: int, lambda2: float, lambda_max: float) -> Value:
        """A value after some rounds of gossip with the Chebyshev weights for that part of L's spectrum."""
        return _chebyshev(self.laplacian, value, rounds, lambda2, lambda_max)

    def unit_laplacian(self, value: Value) -> Value:
        """sum_j (v_i - v_j) over the particles j that i hears, whatever the weights."""
        return self._exchange(value, "unit")

    def push(self, value: Value) -> Value:
        """C times a value: each particle splits it evenly between itself and those that hear it. The sum is kept."""
        return self._repeated(value, "push")

    def average(self, value: Value) -> Value:
        """The exact mean over the particles, summed up a spanning tree of the graph and sent back down."""
        if is_shared(value) or not self._exchanges():
            return value
        return self._exchange(value, "tree")

    # Random numbers, which depend only on the seed, the step, the particle and the order of the calls

    def normal(self, scalar: bool = False) -> Value:
        """A standard normal for each coordinate, or with `scalar` one for each particle."""
        return self._symbol(Kind.NORMAL, detail=self._tape.next_number(Kind.NORMAL), width=SCALAR if scalar else VECTOR)

    def uniform(self, scalar: bool = False) -> Value:
        """Likewise, uniform on [0, 1)."""
        number = self._tape.next_number(Kind.UNIFORM)
        return self._symbol(Kind.UNIFORM, detail=number, width=SCALAR if scalar else VECTOR)

    def coin(self, probability: Value) -> Value:
        """True with some probability, and the same for all particles, so that `if` can test it."""
        return self._symbol(Kind.COIN, detail=self._tape.next_number(Kind.COIN)) < probability

    # Arithmetic

    def norm(self, value: Value) -> Value:
        """The Euclidean length of each particle's row."""
        return np.linalg.norm(Symbol(self._tape, self._vector(value)), axis=1)

    def numpy(self, function: Callable[..., Any], *values: Value) -> Value:
        """function(*values) on real arrays, with a row for each of some particles. It is not compiled."""
        return Symbol(self._tape, self._tape.numpy(function, tuple(node_of(self._tape, value) for value in values)))

    def coefficients(self, rule: Any) -> tuple[Value, ...]:
        """This step's entries of `rule.coefficients(k, h, sigma)`."""
        count = len(rule.coefficients(np.zeros(1, int), np.ones(1), np.ones(1)))
        inputs = [node_of(self._tape, each) for each in (self.step, self.step_size, self.sigma)]
        return tuple(self._symbol(Kind.COEFFICIENT, *inputs, detail=(rule.coefficients, i)) for i in range(count))

    def _symbol(self, kind: Kind, *inputs: Node, detail: Any = None, width: int = SHARED) -> Any:
        return Symbol(self._tape, self._tape.node(kind, inputs, detail, width))

    def _vector(self, value: Value) -> Node:
        return self._tape.as_array(node_of(self._tape, value), VECTOR)

    def _zeros_like(self, value: Value) -> Value:
        return Symbol(self._tape, self._tape.zeros(node_of(self._tape, value).width))

    def _exchanges(self) -> bool:
        """Whether this step sends messages. If only some steps do, asking forks the trace."""
        return self._context.every == 1 or bool(self._symbol(Kind.STEP) % self._context.every == 0)

    def _repeated(self, value: Value, weights: Weights) -> Value:
        for _ in range(self._context.rounds):
            value = value - self._exchange(value, weights)
        return value

    def _exchange(self, value: Value, weights: Weights, name: str | None = None) -> Value:
        node = node_of(self._tape, value)
        if node.is_zero or not self._exchanges() or (is_shared(value) and weights != "push"):
            return self._zeros_like(value)
        sent = self._tape.as_array(node, SCALAR if is_shared(value) or node.width == SCALAR else VECTOR)
        messages = self._tape.messages
        if sent not in messages:
            name = sent.detail if sent.kind is Kind.FIELD else name
            if name is None or name in messages.values():
                name = f"{'scalar' if sent.width == SCALAR else 'vector'}_{len(messages)}"
            messages[sent] = name
        return self._symbol(Kind.EXCHANGE, sent, detail=Exchange(weights, messages[sent]), width=sent.width)


def _chebyshev(laplacian: Callable[[Value], Value], value: Value, rounds: int, low: float, high: float) -> Value:
    """The three-term recurrence v+ = w U v + (1 - w) v-, with U = I - 2L / (low + high)."""
    ratio, pull = (high - low) / (high + low), 2 / (low + high)
    previous, value, weight = value, value - pull * laplacian(value), 2.0
    for _ in range(rounds - 1):
        weight = 1 / (1 - ratio**2 * weight / 4)
        previous, value = value, value + (weight - 1) * (value - previous) - (weight * pull) * laplacian(value)
    return value
