from typing import Any, ClassVar

from distlangevin.arrays import Floats
from distlangevin.dynamics.rule import Rule
from distlangevin.tracing.operations import Operations, State


class PushSum(Rule):
    """Push-sum gradient descent: u = C(u - h g), w = Cw and x = u / w, from w = 1. C is column stochastic.

    Source: Kempe, Dobra and Gehrke (2003); Nedić and Olshevsky (2015). Stable for h below about 2 min(w) / smoothness.
    Sends u and the one number w. Choose it to average exactly on a directed graph, also when links lose messages one
    way. With an objective it stalls at a bias of order h.
    """

    kind: ClassVar = "push_sum"
    vectors: ClassVar[tuple[str, ...]] = ("x",)
    scalars: ClassVar = ("weight",)
    noisy: ClassVar = False

    def start(self, x: Floats, z: Floats | None) -> dict[str, Any]:
        return {"weight": 1.0}

    def advance(self, state: State, op: Operations) -> State:
        mass = op.push(state.weight * state.x - op.step_size * op.gradient(state.x))
        weight = op.push(state.weight)
        return state.replace(x=mass / weight, weight=weight)
