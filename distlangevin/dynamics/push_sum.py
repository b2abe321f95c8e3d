"""Push-sum, without and with gradient tracking."""

from typing import Any, ClassVar

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.rule import Rule
from distlangevin.tracing.operations import Operations, State, Value

RESERVE = 0.25  # the weight that a particle keeps back where messages can be lost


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
        mass = self.push(state, op, state.weight * state.x - op.step_size * op.gradient(state.x))
        weight = self.push(state, op, state.weight)
        return state.replace(x=mass / weight, weight=weight)

    @staticmethod
    def push(state: State, op: Operations, value: Value) -> Value:
        """C times a value. Over unreliable links, a particle pushes only the share of it that is above its reserve.

        Otherwise its weight would fall geometrically while it hears nothing, and no step h would keep h / w stable.
        """
        if not op.unreliable:
            return op.push(value)
        kept = value * (RESERVE / np.maximum(state.weight, RESERVE))
        return kept + op.push(value - kept)


class PushDiging(PushSum):
    """Push-DIGing: u = C(u - h y), w = Cw, x = u / w and y = Cy + g+ - g, from w = 1 and y = g.

    Source: Nedić, Olshevsky and Shi (2017). Stable for a small enough h, which shrinks with min(w). Sends u, y and w
    in one message. Choose it for the exact optimum on a directed graph that changes or loses messages.
    """

    kind: ClassVar = "push_diging"
    vectors: ClassVar = ("x", "offset")  # y less the particle's own gradient

    def advance(self, state: State, op: Operations) -> State:
        gradient = op.gradient(state.x)
        tracker = state.offset + gradient
        mass = self.push(state, op, state.weight * state.x - op.step_size * tracker)
        weight = self.push(state, op, state.weight)
        return state.replace(x=mass / weight, weight=weight, offset=self.push(state, op, tracker) - gradient)
