"""The largest stable step and the fastest one, for any linear rule, from its modes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.dynamics.rule import Rule
from distlangevin.theory.modes import LATE, mode_matrices

SLACK = 1e-7  # a repeated eigenvalue of 1 is computed to about this
MARGIN = 0.9  # of the limit: modes do not see that Hessians differ between particles and places


@dataclass(frozen=True)
class Modes:
    """Pairs of an eigenvalue of L and a Hessian (1 x 1 for an eigenvalue) that a step must handle."""

    mu: Floats
    hessians: NDArray[Any]
    every: int = 1  # steps per exchange

    @classmethod
    def product(cls, mu: Any, hessians: NDArray[Any], every: int = 1) -> "Modes":
        return cls(np.repeat(mu, len(hessians)), np.tile(hessians, (len(mu), 1, 1)), every)

    def moduli(self, rule: Rule, steps: Floats) -> Floats:
        """The moduli of the eigenvalues of one step, with the shape (steps, modes, state)."""
        steady = rule.model_copy(update={"step_schedule": None})
        h = steps[:, None]
        c = np.stack(np.broadcast_arrays(h, *steady.coefficients(np.array(LATE), h, 0 * h))[1:], -1)
        matrix = mode_matrices(steady, self.mu, self.hessians, c)[0]
        if self.every > 1:
            silent = mode_matrices(steady, 0.0, self.hessians, c)[0]
            with np.errstate(over="ignore", invalid="ignore"):
                matrix = np.linalg.matrix_power(silent, self.every - 1) @ matrix
            matrix = np.where(np.isfinite(matrix), matrix, 1e300)
        return np.asarray(np.abs(np.linalg.eigvals(matrix)) ** (1 / self.every))

    def stable(self, rule: Rule, steps: Floats) -> NDArray[np.bool_]:
        return np.asarray(self.moduli(rule, steps).max(axis=(1, 2)) <= 1 + SLACK)

    def largest_stable_step(self, rule: Rule) -> float:
        """To six digits. It is 0 if no step is stable, and infinite if all are."""
        low, high = 1e-18, 1e9
        ends = self.stable(rule, np.array([low, high]))
        if ends[1] or not ends[0]:
            return np.inf if ends[1] else 0.0
        while high > low * (1 + 1e-7):
            steps = np.geomspace(low, high, 12)
            unstable = 1 + int(np.argmin(np.append(self.stable(rule, steps[1:-1]), False)))
            low, high = steps[unstable - 1], steps[unstable]
        return float(f"{low:.6g}")

    def fastest_step(self, rule: Rule, limit: float) -> float:
        """The step, within a margin of `limit`, at which the slowest mode decays fastest."""
        steps = MARGIN * limit * np.geomspace(1, 1e-3, 64)
        moduli = self.moduli(rule, steps)
        # An eigenvalue that is 1 at every step belongs to a conserved sum, not to an error to wait for.
        conserved = (np.abs(moduli - 1) < 1e-11).sum(axis=2).min(axis=0)
        slowest = np.where(np.arange(moduli.shape[2]) < conserved[:, None], 0.0, -np.sort(-moduli))
        return float(steps[slowest.max(axis=(1, 2)).argmin()])
