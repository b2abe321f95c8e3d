from typing import ClassVar

from distlangevin.dynamics.preconditioning import Preconditioned
from distlangevin.dynamics.rule import Number, Numbers
from distlangevin.tracing.operations import Operations, State


class GradientTracking(Preconditioned):
    """Gradient tracking: x+ = Wx - h y and y+ = Wy + g+ - g, from y = g.

    Source: Nedić, Olshevsky and Shi (2017). Stable for h < (2 - lambda_max)^2 / (2 smoothness). Sends x and y
    in one message. Choose it for the exact optimum when the graph changes or links fail.
    y is stored one step behind x, so that both can leave before the gradient is known.
    With noise, each step adds sigma sqrt(h) z to x: a sampler whose mean unequal shards do not shift.
    """

    kind: ClassVar = "gradient_tracking"
    sent: ClassVar = ("x", "y")
    kept: ClassVar = ("last_gradient",)

    def advance(self, state: State, op: Operations) -> State:
        return super().advance(state, self.preconditioned(op))

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, y, last_gradient), (lx, ly), (h, noise_scale) = state, coupling, c
        y = y - ly + (g - last_gradient)
        return x - lx - h * y + noise_scale * z, y, g
