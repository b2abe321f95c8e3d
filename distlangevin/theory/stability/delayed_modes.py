"""The largest gain at which a linear rule's modes are stable, if every coupling is some exchanges old."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.theory.linear.modes import (
    Operators,
    apply_step,
    as_matrix,
    linear_gradient,
    starting_scalars,
)
from distlangevin.theory.stability.limits import SLACK, moduli_per_step, runs_of_period
from distlangevin.tracing.nodes import Kind, Weights
from distlangevin.tracing.trace import Trace

LEAST_GAIN, BISECTIONS = 1e-7, 10
LARGEST_STATE = 128  # numbers in flight in a mode. For a longer delay, the gain is extrapolated.


def averaging_limit(lag: int) -> float:
    """x+ = x - a x(lag steps ago) is stable if and only if a is below this."""
    return float(2 * np.sin(np.pi / (4 * lag + 2)))


def monotone_limit(lag: int) -> float:
    """Up to this a, delayed averaging does not overshoot, so pushed weights stay positive and complex modes stable."""
    return float((lag / (lag + 1)) ** lag / (lag + 1))


@dataclass(frozen=True)
class DelayedModes:
    trace: Trace
    step_size: float
    hessians: NDArray[Any]
    tops: Mapping[Weights, float]  # the largest eigenvalue of each Laplacian
    degree: float

    @property
    def numbers_sent(self) -> int:
        exchanges = max(len(branch.having(Kind.EXCHANGE)) for branch in self.trace.branches)
        return exchanges * int(self.hessians.shape[-1])

    def largest_stable_gain(self, lag: int, highest: float) -> float:
        """It is `highest` if that is stable, and 0 if no gain is."""
        affordable = max(2, LARGEST_STATE // self.numbers_sent)
        if lag <= affordable:
            return self._bisected(lag, highest)
        shorter = affordable // 2
        # The limit falls as a power of the delay: the first for averaging, and up to the second for an oscillator.
        before, last = (self._bisected(each, highest * lag**2) for each in (shorter, affordable))
        if not last:
            return 0.0
        power = np.log(before / last) / np.log((affordable + 0.5) / (shorter + 0.5))
        return min(highest, last * ((affordable + 0.5) / (lag + 0.5)) ** max(1.0, float(power)))

    def _bisected(self, lag: int, highest: float) -> float:
        if self._is_stable(lag, highest):
            return highest
        low, high = LEAST_GAIN, highest
        for _ in range(BISECTIONS):
            middle = (low * high) ** 0.5
            low, high = (middle, high) if self._is_stable(lag, middle) else (low, middle)
        return 0.0 if low == LEAST_GAIN else low

    def _is_stable(self, lag: int, gain: float) -> bool:
        moduli = moduli_per_step(runs_of_period(self.trace, 1), lambda run: self._matrix(run.step, lag, gain))
        return bool(moduli.max() <= 1 + SLACK)

    def _matrix(self, step: int, lag: int, gain: float) -> Any:
        """One step's matrix for each Hessian. The state is the rule's vectors, then the couplings in flight."""
        trace, vectors, size = self.trace, self.trace.vectors, self.hessians.shape[-1]
        parts = len(vectors) + lag * self.numbers_sent // size
        units = np.split(np.eye(parts * size), parts, axis=1)
        queues = [units[start : start + lag] for start in range(len(vectors), parts, lag)]
        in_turn = iter(queues)

        def laplacian(value: Any, weights: Weights, _: int) -> Any:
            if not np.ndim(value):  # a scalar field keeps its starting value
                return 0.0
            queue = next(in_turn)
            queue.append(gain * self.tops[weights] * value)
            return queue.pop(0)

        state = starting_scalars(trace) | dict(zip(vectors, units, strict=False))
        number, coefficients = trace.table(np.array(step), np.array(self.step_size))
        operators = Operators(linear_gradient(self.hessians), laplacian, degrees=self.degree)
        images = apply_step(trace, trace.branches[int(number)], coefficients, state, operators, vectors)
        images += [coupling for queue in queues for coupling in queue]
        return as_matrix(images, (len(self.hessians), parts * size, size))
