"""Stability in mean square, for modes whose links, public copies or curvature are random.

A step maps the second moment of a mode's state by E[F (x) F]. That is the right test for many particles, because
an unlikely sequence of failures then happens to some of them.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distlangevin.arrays import Flags, Floats
from distlangevin.theory.stability.limits import SLACK, Modes, Run, eigenvalue_moduli, period_product
from distlangevin.tracing.trace import Trace

LARGEST_SQUARED_STATE = 8  # a larger state is judged by its mean, as its second moment would take too long


@dataclass(frozen=True)
class RandomModes:
    """Each chance and each deviation is one number, or one for each mode."""

    modes: Modes
    live: Any = 1.0  # the chance that the links are up
    burst: int = 1  # the steps for which they stay as they are
    catch_up: Any = 1.0  # the chance that an exchange brings the public copies up to date
    deviation: Any = 0.0  # the standard deviation of a mini-batch's curvature

    @property
    def random(self) -> bool:
        return bool(np.min(self.live) < 1 or np.min(self.catch_up) < 1 or np.any(self.deviation))

    def stable(self, trace: Trace, steps: Floats, slack: float = SLACK) -> Flags:
        if not self.random:
            return self.modes.stable(trace, steps, slack)
        with np.errstate(all="ignore"):
            moment, length = self._period(trace, steps, up=True)
            if np.min(self.live) < 1:
                periods = max(1, round(self.burst / length))
                down, _ = self._period(trace, steps, up=False)
                moment = _blend(self.live, *(np.linalg.matrix_power(each, periods) for each in (moment, down)))
                length *= periods
        return np.asarray(eigenvalue_moduli(moment).max(axis=(1, 2)) ** (0.5 / length) <= 1 + slack)

    def _period(self, trace: Trace, steps: Floats, up: bool) -> tuple[Any, int]:
        """The map of the moment over a period in which the links are up or down, and the period's length."""
        runs = self.modes.runs(trace)
        if not trace.tosses_coins:
            moment = period_product(runs, lambda run: self._step(trace, run, steps, up))
            return moment, sum(run.length for run in runs)
        # Coins are independent, so the mean map of one step decides stability.
        counts: Counter[Run] = Counter()
        for run in runs:
            counts[run._replace(length=1)] += run.length
        return sum(count / counts.total() * self._step(trace, run, steps, up) for run, count in counts.items()), 1

    def _step(self, trace: Trace, run: Run, steps: Floats, up: bool) -> Any:
        if not np.any(self.deviation):
            return self._step_of(self.modes, trace, run, steps, up)
        # The step is linear in the curvature, so any two values with its variance give the same second moment.
        hessians = self.modes.hessians
        shift = np.reshape(self.deviation, (-1, 1, 1)) * np.eye(hessians.shape[-1])
        both = [replace(self.modes, hessians=hessians + sign * shift) for sign in (1, -1)]
        return _blend(0.5, *(self._step_of(modes, trace, run, steps, up) for modes in both))

    def _step_of(self, modes: Modes, trace: Trace, run: Run, steps: Floats, up: bool) -> Any:
        matrix = (modes if up else modes.uncoupled()).matrix(trace, run, steps)
        if np.min(self.catch_up) == 1:
            return _moment(matrix)
        # With stale copies, the coupling is that of the state at which they last caught up, which joins the state.
        alone = modes.uncoupled().matrix(trace, run, steps) if up else matrix
        zero = np.zeros_like(matrix)
        one = zero + np.eye(matrix.shape[-1])
        stale = _moment(np.block([[alone, matrix - alone], [zero, one]]))
        exchanges = np.any(matrix != alone, axis=(0, 2, 3))
        return _blend(self.catch_up * exchanges, _moment(np.block([[matrix, zero], [one, zero]])), stale)


def _blend(chance: Any, one: Any, other: Any) -> Any:
    chance = np.reshape(chance, (-1, 1, 1))
    return chance * one + (1 - chance) * other


def _moment(matrix: Any) -> Any:
    """The map of a Hermitian S to F S F*, as a real matrix that acts on Re S + Im S."""
    size = matrix.shape[-1]
    if size > LARGEST_SQUARED_STATE:
        return matrix
    product = np.einsum("...ik,...jl->...ijkl", matrix, matrix.conj())
    return (product.real + product.imag.swapaxes(-1, -2)).reshape(*matrix.shape[:-2], size**2, size**2)
