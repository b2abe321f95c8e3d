"""The largest stable step and the fastest one, for any linear rule, from its modes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Flags, Floats
from distlangevin.theory.figures import significant
from distlangevin.theory.linear.modes import Operators, late_steps, linear_gradient, mode_matrix
from distlangevin.tracing.linearity import is_linear, mixes_coordinates
from distlangevin.tracing.nodes import Weights
from distlangevin.tracing.trace import Trace

SLACK = 1e-7  # a repeated eigenvalue of 1 is computed to about this
MARGIN = 0.9  # of the limit, because modes do not see that Hessians differ between particles and places
MOST_RUNS = 256  # Where the steps never repeat, this many runs of equal steps are multiplied out.
SMALLEST_STEP, LARGEST_STEP = 1e-120, 1e120
OVERFLOW = 1e200


class Run(NamedTuple):
    """Consecutive steps that have one matrix."""

    step: int  # one of them
    first_round: int  # the place in the graph's cycle at which each begins
    length: int


@dataclass(frozen=True)
class Modes:
    """Pairs of an eigenvalue of L and a Hessian (1 x 1 for an eigenvalue) that a step must handle."""

    mu: NDArray[Any]  # one for each mode, or a row of them for each round of a cycle
    hessians: NDArray[Any]
    by_weights: Mapping[Weights, NDArray[Any]] = field(default_factory=dict)  # for weights whose mu is another
    degrees: Any = 1.0  # of the particles that each mode lives on, and their ids
    ids: Any = 0.0

    @classmethod
    def product(cls, mu: Any, hessians: NDArray[Any]) -> Modes:
        return cls(np.repeat(mu, len(hessians), axis=-1), np.tile(hessians, (np.shape(mu)[-1], 1, 1)))

    def uncoupled(self) -> Self:
        return replace(self, mu=np.zeros_like(self.mu), by_weights={})

    def runs(self, trace: Trace) -> list[Run]:
        return runs_of_period(trace, len(np.atleast_2d(self.mu)))

    def matrix(self, trace: Trace, run: Run, steps: Floats) -> Any:
        """The matrix of one step, with the shape (step sizes, modes, state, state)."""

        def laplacian(value: Any, weights: Weights, number: int) -> Any:
            cycle = np.atleast_2d(self.by_weights.get(weights, self.mu))
            if weights == "tree":  # an exact mean removes all of every mode but the mean's own
                cycle = cycle != 0
            return cycle[(run.first_round + number) % len(cycle), :, None, None] * value if np.ndim(value) else 0.0

        degrees, ids = (np.reshape(each, (-1, 1, 1)) if np.ndim(each) else each for each in (self.degrees, self.ids))
        operators = Operators(linear_gradient(self.hessians), laplacian, degrees=degrees, ids=ids)
        return mode_matrix(trace, run.step, steps, self.hessians, operators)

    def moduli(self, trace: Trace, steps: Floats) -> Floats:
        """The moduli of the eigenvalues of a period, per step, with the shape (step sizes, modes, state)."""
        return moduli_per_step(self.runs(trace), lambda run: self.matrix(trace, run, steps))

    def stable(self, trace: Trace, steps: Floats, slack: float = SLACK) -> Flags:
        return np.asarray(self.moduli(trace, steps).max(axis=(1, 2)) <= 1 + slack)

    def largest_stable_step(self, trace: Trace) -> float:
        """The limit, to six digits. It is 0 if no step is stable, and infinite if all are."""
        low, high = SMALLEST_STEP, LARGEST_STEP
        low_is_stable, high_is_stable = self.stable(trace, np.array([low, high]))
        if high_is_stable:
            return np.inf
        if not low_is_stable:
            # A sample of coins can grow by chance where the step is too small for the curvature to damp it.
            steps = np.geomspace(low, high, 241)
            if not trace.tosses_coins or not (stable := self.stable(trace, steps)).any():
                return 0.0
            low = steps[stable][-1]
        while high > low * (1 + 1e-7):
            steps = np.geomspace(low, high, 12)
            unstable = 1 + int(np.argmin(np.append(self.stable(trace, steps[1:-1]), False)))
            low, high = steps[unstable - 1], steps[unstable]
        return significant(low, 6)

    def fastest_step(self, trace: Trace, limit: float) -> float:
        """The step, within a margin of `limit`, at which the slowest mode decays fastest."""
        steps = MARGIN * limit * np.geomspace(1, 1e-3, 64)
        moduli = self.moduli(trace, steps)
        # An eigenvalue that is 1 at every step belongs to a conserved sum, not to an error to wait for.
        conserved = (np.abs(moduli - 1) < 1e-11).sum(axis=2).min(axis=0)
        slowest = np.where(np.arange(moduli.shape[2]) < conserved[:, None], 0.0, -np.sort(-moduli))
        return float(steps[slowest.max(axis=(1, 2)).argmin()])


def period_product(runs: list[Run], matrix: Callable[[Run], Any]) -> Any:
    """The product of the matrices of all the steps in some runs."""
    single = {run: matrix(run) for run in {run._replace(length=1) for run in runs}}
    powers = {run: np.linalg.matrix_power(single[run._replace(length=1)], run.length) for run in set(runs)}
    product = powers[runs[0]]
    for run in runs[1:]:
        product = powers[run] @ product
    return product


def moduli_per_step(runs: list[Run], matrix: Callable[[Run], Any]) -> Floats:
    """The factors by which the eigenvectors of that product grow in a mean step."""
    with np.errstate(all="ignore"):
        product = period_product(runs, matrix)
    return eigenvalue_moduli(product) ** (1 / sum(run.length for run in runs))


def eigenvalue_moduli(matrices: NDArray[Any]) -> Floats:
    """The moduli of each matrix's eigenvalues. They are infinite for a matrix that has overflowed."""
    with np.errstate(all="ignore"):
        finite = (np.abs(matrices) < OVERFLOW).all(axis=(-1, -2))
    moduli = np.abs(np.linalg.eigvals(np.where(finite[..., None, None], matrices, 0)))
    return np.where(finite[..., None], moduli, np.inf)


def block_size(trace: Trace) -> int:
    """The side of the Hessians of the rule's modes."""
    return trace.dim if mixes_coordinates(trace) else 1


def conserves_a_sum(trace: Trace) -> bool:
    """Whether a field's sum over the particles never changes, so that the limit is exact only if L keeps sums."""
    if not is_linear(trace):
        return False
    modes = Modes.product([0.0, 0.5], np.eye(block_size(trace))[None])
    ones = (np.abs(modes.moduli(trace, np.array([0.1, 0.3])) - 1) < 1e-9).sum(axis=2)
    # A field that the rule leaves idle has the eigenvalue 1 in every mode, and not only in that of the mean.
    return bool(trace.context.has_objective and (ones[:, 0] > ones[:, 1]).all())


@lru_cache(8)
def runs_of_period(trace: Trace, graphs: int) -> list[Run]:
    """One period of the rule and a cycle of graphs together, or a sample of the steps if they never repeat."""
    steps, labels, period = late_steps(trace)
    examples = steps[np.unique(labels, return_index=True)[1]]
    rounds = trace.rounds[trace.branch_numbers(examples)].tolist()

    def runs() -> Iterator[Run]:
        place = 0
        while True:
            for label, like in groupby(labels[:period].tolist()):
                step, length = int(examples[label]), len(list(like))
                if rounds[label] % graphs == 0:
                    yield Run(step, place if rounds[label] else 0, length)
                    continue
                for _ in range(length):
                    yield Run(step, place, 1)
                    place = (place + rounds[label]) % graphs
            if place == 0 or period is None:
                return

    return list(islice(runs(), MOST_RUNS))
