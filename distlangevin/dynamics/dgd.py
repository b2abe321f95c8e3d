from typing import ClassVar

from distlangevin.dynamics.rule import Number, Numbers, Rule
from distlangevin.tracing.operations import Operations, State


class Dgd(Rule):
    """Decentralized gradient descent: x = Wx - h g + sigma sqrt(h) z, with W = I - L.

    Source: Nedić and Ozdaglar (2009). Stable for h smoothness + lambda_max < 2. Sends x. Choose it as the
    baseline: where shards differ it stalls at a bias of order h. With sigma = sqrt 2 and
    `reduction = "sum"` it is DE-SGLD (Gürbüzbalaban, Gao, Hu and Zhu, 2021), which samples the posterior.
    """

    kind: ClassVar = "dgd"

    def advance(self, state: State, op: Operations) -> State:
        state = super().advance(state, op)
        return state.replace(x=op.prox(state.x))

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x,), (lx,), (h, noise_scale) = state, coupling, c
        return (x - lx - h * g + noise_scale * z,)
