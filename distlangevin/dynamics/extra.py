from typing import ClassVar

from distlangevin.dynamics.rule import Number, Numbers, Rule
from distlangevin.jit.kernel import kernel


class Extra(Rule):
    """EXTRA: x+ = (I + W) x - (I + W)/2 x- - h (g - g-), from x_1 = W x_0 - h g_0.

    Source: Shi, Ling, Wu and Yin (2015). Stable for h < (2 - 3 lambda_max / 4) / smoothness. Sends x. Choose
    it for the exact optimum at half of tracking's bytes, with the exchange hidden behind the gradient.
    The recursion is summed over steps, which leaves one correction to remember and loses less to rounding.
    """

    kind: ClassVar = "extra"
    kept: ClassVar = ("correction",)
    noisy: ClassVar = False
    mixes: ClassVar = True
    integrates: ClassVar = True
    fixed_graph: ClassVar = True

    @staticmethod
    @kernel
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, correction), (lx,), h = state, coupling, c[0]
        return x - lx - (h * g + correction), correction + 0.5 * lx
