from typing import ClassVar

from distlangevin.dynamics.push_sum import PushSum
from distlangevin.tracing.operations import Operations, State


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
