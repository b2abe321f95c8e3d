from typing import ClassVar

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.rule import Number, Numbers, Rule
from distlangevin.jit.kernel import kernel


class Nids(Rule):
    """NIDS: x+ = (I + W)/2 (2x - x- - h (g - g-)), from x_1 = x_0 - h g_0.

    Source: Li, Shi and Yan (2019). Stable for h < 2 / smoothness whenever lambda_max <= 2. Sends the point
    in brackets, so the exchange waits for the gradient. Choose it for the exact optimum in the fewest
    rounds: its step does not depend on the graph. The recursion is summed over steps, as EXTRA's is.
    """

    kind: ClassVar = "nids"
    sent: ClassVar = ("proposal",)
    kept: ClassVar = ("x", "correction")
    noisy: ClassVar = False
    mixes: ClassVar = True
    integrates: ClassVar = True
    fixed_graph: ClassVar = True

    def coefficients(self, k: Integers, h: Floats, sigma: Floats) -> Numbers:
        return h, 0.5 * (k > 0)

    @staticmethod
    @kernel
    def prepare(state: Numbers, g: Number, c: Numbers) -> Numbers:
        (_, x, correction), h = state, c[0]
        return x - (h * g + correction), x, correction

    @staticmethod
    @kernel
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (proposal, _, correction), pull = state, c[1] * coupling[0]
        return proposal, proposal - pull, correction + pull
