from typing import ClassVar

import numpy as np

from distlangevin.dynamics.underdamped import WithFriction
from distlangevin.tracing.operations import Operations, State


class Sghmc(WithFriction):
    """Decentralized SGHMC: v -= h (gamma v + g) - sigma sqrt(gamma h) z, and then x = Wx + h v.

    Source: Gürbüzbalaban, Gao, Hu and Zhu (2021). Stable for h^2 smoothness < (2 - gamma h)(2 - lambda_max). Sends x.
    Choose it as the published sampler with momentum. Where shards differ, its bias is of order h.
    """

    kind: ClassVar = "sghmc"
    vectors: ClassVar = ("x", "velocity")

    def advance(self, state: State, op: Operations) -> State:
        h, friction = op.step_size, float(self.friction)
        velocity = state.velocity - h * (friction * state.velocity + op.gradient(state.x))
        if self.sigma:
            velocity = velocity + op.sigma * np.sqrt(friction * h) * op.normal()
        return state.replace(x=op.mix(state.x) + h * velocity, velocity=velocity)
