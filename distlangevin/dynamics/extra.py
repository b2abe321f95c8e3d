from typing import ClassVar

import numpy as np

from distlangevin.dynamics.rule import Number, Numbers, Rule
from distlangevin.tracing.operations import Operations, State


class Extra(Rule):
    """EXTRA: x+ = (I + W) x - (I + W)/2 x- - h (g - g-), from x_1 = W x_0 - h g_0.

    Source: Shi, Ling, Wu and Yin (2015). Stable for h < (2 - 3 lambda_max / 4) / smoothness. Sends x. Choose
    it for the exact optimum at half of tracking's bytes, with the exchange hidden behind the gradient.
    The recursion is summed over steps, which leaves one correction to remember and loses less to rounding.
    With noise, each step adds sigma sqrt(h) z to that sum: a sampler whose mean unequal shards do not shift.
    """

    kind: ClassVar = "extra"
    kept: ClassVar = ("correction",)

    def advance(self, state: State, op: Operations) -> State:
        # The correction acts at every step, so it must grow more slowly where exchanges are rarer.
        coefficients = op.step_size, 0.5 * op.exchange_share, op.sigma * np.sqrt(op.step_size)
        state = self.short_form(state, op, coefficients)
        return state.replace(x=op.prox(state.x))

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, correction), (lx,), (h, dual_step, noise_scale) = state, coupling, c
        return x - lx - (h * g + correction) + noise_scale * z, correction + dual_step * lx
