from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.rule import Automatic, Number, Numbers, Rule, Setting
from distlangevin.errors import InputError
from distlangevin.section import key


class SpectrumKeys(Rule):
    """What the rules share that are tuned to the two ends of L's spectrum."""

    noisy: ClassVar = False
    fixed_graph: ClassVar = True
    lambda2: PositiveFloat | Automatic = key("The lower end of the spectrum to damp.", "auto")
    lambda_max: PositiveFloat | Automatic = key("Its upper end.", "auto")

    def settled(self, setting: Setting) -> Self:
        low = setting.spectrum()[0] if self.lambda2 == "auto" else self.lambda2
        high = setting.spectrum()[1] if self.lambda_max == "auto" else self.lambda_max
        if not low or not high or low > high * (1 + 1e-9):
            raise InputError(
                f"{self.name} needs 0 < lambda2 <= lambda_max, but has {low} and {high}. Use a connected graph "
                '(graph.component = "largest"), or give dynamics.lambda2 and dynamics.lambda_max.'
            )
        return self.model_copy(update={"lambda2": low, "lambda_max": high})

    @property
    def condition(self) -> float:
        return float(self.lambda_max) / float(self.lambda2)


class Chebyshev(SpectrumKeys):
    """Chebyshev averaging: x+ = w U x + (1 - w) x-, with U = I - 2L / (lambda2 + lambda_max).

    Source: Golub and Varga (1961). Stable on every connected graph, with no step to choose. Sends x. Choose
    it to average in the fewest rounds, which grow like 1/sqrt(lambda2). It takes no objective.
    """

    kind: ClassVar = "chebyshev"
    kept: ClassVar = ("previous",)

    def settled(self, setting: Setting) -> Self:
        if setting.has_objective:
            raise InputError(
                'chebyshev only averages, and cannot follow a gradient. Set objective.kind = "zero", or use nids.'
            )
        return super().settled(setting)

    def coefficients(self, k: Integers, h: Floats, sigma: Floats) -> Numbers:
        low, high = float(self.lambda2), float(self.lambda_max)
        # The closed form of w_1 = 1, w_2 = 2 / (2 - r^2), w+ = 1 / (1 - r^2 w / 4).
        q = ((np.sqrt(high) - np.sqrt(low)) / (np.sqrt(high) + np.sqrt(low))) ** 2
        w = np.where(k > 0, (1 + q) * (1 + q**k) / (1 + q ** (k + 1)), 1.0)
        return w - 1, 2 * w / (low + high)

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, previous), (lx,), (momentum, pull) = state, coupling, c
        return x + momentum * (x - previous) - pull * lx, x
