from typing import ClassVar

from distlangevin.dynamics.rule import Number, Numbers, Rule
from distlangevin.tracing.operations import Operations, State


class Extra(Rule):
    """EXTRA: x+ = (I + W) x - (I + W)/2 x- - h (g - g-), from x_1 = W x_0 - h g_0.

    Source: Shi, Ling, Wu and Yin (2015). Stable for h < (2 - 3 lambda_max / 4) / smoothness. Sends x. Choose
    it for the exact optimum at half of tracking's bytes, with the exchange hidden behind the gradient.
    The recursion is summed over steps, which leaves one correction to remember and loses less to rounding.
    """

    kind: ClassVar = "extra"
    kept: ClassVar = ("correction",)
    noisy: ClassVar = False

    def advance(self, state: State, op: Operations) -> State:
        # The correction acts at every step, so it must grow more slowly where exchanges are rarer.
        state = self.short_form(state, op, (op.step_size, 0.5 * op.exchange_share))
        return state.replace(x=op.prox(state.x))

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, correction), (lx,), (h, dual_step) = state, coupling, c
        return x - lx - (h * g + correction), correction + dual_step * lx
