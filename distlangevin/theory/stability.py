"""The largest stable step and the fastest one, for any linear rule, from its modes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.theory.modes import Operators, late_steps, mode_matrix
from distlangevin.tracing.linearity import mixes_coordinates
from distlangevin.tracing.nodes import Weights
from distlangevin.tracing.trace import Trace

SLACK = 1e-7  # a repeated eigenvalue of 1 is computed to about this
MARGIN = 0.9  # of the limit, because modes do not see that Hessians differ between particles and places
MOST_RUNS = 256  # of like steps: so many are multiplied out where the steps never repeat


@dataclass(frozen=True)
class Modes:
    """Pairs of an eigenvalue of L and a Hessian (1 x 1 for an eigenvalue) that a step must handle."""

    mu: NDArray[Any]
    hessians: NDArray[Any]

    @classmethod
    def product(cls, mu: Any, hessians: NDArray[Any]) -> "Modes":
        return cls(np.repeat(mu, len(hessians)), np.tile(hessians, (len(mu), 1, 1)))

    def moduli(self, trace: Trace, steps: Floats) -> Floats:
        """The moduli of the eigenvalues of a period, per step, with the shape (step sizes, modes, state)."""
        operators = Operators(
            lambda x: x @ self.hessians.swapaxes(-1, -2) if np.ndim(x) else x,
            self._laplacian,
        )
        runs, product = _late_runs(trace), None
        with np.errstate(all="ignore"):
            matrices = {step: mode_matrix(trace, step, steps, self.hessians, operators) for step, _ in runs}
            for step, count in runs:
                power = np.linalg.matrix_power(matrices[step], count)
                product = power if product is None else power @ product
        assert product is not None
        product = np.where(np.isfinite(product), product, 1e300)
        return np.asarray(np.abs(np.linalg.eigvals(product)) ** (1 / sum(count for _, count in runs)))

    def _laplacian(self, value: Any, weights: Weights, _: int) -> Any:
        """An exact mean removes all of every mode but the mean's own."""
        eigenvalues = self.mu != 0 if weights == "tree" else self.mu
        return eigenvalues[:, None, None] * value if np.ndim(value) else 0.0

    def stable(self, trace: Trace, steps: Floats) -> NDArray[np.bool_]:
        return np.asarray(self.moduli(trace, steps).max(axis=(1, 2)) <= 1 + SLACK)

    def largest_stable_step(self, trace: Trace) -> float:
        """To six digits. It is 0 if no step is stable, and infinite if all are."""
        low, high = 1e-18, 1e9
        ends = self.stable(trace, np.array([low, high]))
        if ends[1]:
            return np.inf
        if not ends[0]:
            return 0.0
        while high > low * (1 + 1e-7):
            steps = np.geomspace(low, high, 12)
            unstable = 1 + int(np.argmin(np.append(self.stable(trace, steps[1:-1]), False)))
            low, high = steps[unstable - 1], steps[unstable]
        return float(f"{low:.6g}")

    def fastest_step(self, trace: Trace, limit: float) -> float:
        """The step, within a margin of `limit`, at which the slowest mode decays fastest."""
        steps = MARGIN * limit * np.geomspace(1, 1e-3, 64)
        moduli = self.moduli(trace, steps)
        # An eigenvalue that is 1 at every step belongs to a conserved sum, not to an error to wait for.
        conserved = (np.abs(moduli - 1) < 1e-11).sum(axis=2).min(axis=0)
        slowest = np.where(np.arange(moduli.shape[2]) < conserved[:, None], 0.0, -np.sort(-moduli))
        return float(steps[slowest.max(axis=(1, 2)).argmin()])


def block_size(trace: Trace) -> int:
    """The side of the Hessians of the rule's modes."""
    return trace.dim if mixes_coordinates(trace) else 1


def conserves_a_sum(trace: Trace) -> bool:
    """Whether a field's sum over the particles never changes, so that the limit is exact only if L keeps sums."""
    moduli = Modes(np.zeros(1), np.eye(block_size(trace))[None]).moduli(trace, np.array([0.1, 0.3]))
    return bool(trace.context.has_objective and (np.abs(moduli - 1) < 1e-9).any(axis=2).all())


@lru_cache(8)
def _late_runs(trace: Trace) -> list[tuple[int, int]]:
    """One period of late steps, or a sample of them, as runs of like steps: one such step, and the run's length."""
    steps, labels, period = late_steps(trace)
    examples = steps[np.unique(labels, return_index=True)[1]]

    def runs() -> Iterator[tuple[int, int]]:
        for label, run in groupby(labels[:period].tolist()):
            yield int(examples[label]), len(list(run))

    return list(islice(runs(), MOST_RUNS))
