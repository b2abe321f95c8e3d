from typing import ClassVar

from distlangevin.dynamics.rule import Rule
from distlangevin.tracing.operations import Operations, State


class PushPull(Rule):
    """Push-pull: x = W(x - h y) and y = Cy + g+ - g, from y = g. W is row stochastic and C column stochastic.

    Source: Pu, Shi, Xu and Nedić (2021); Xin and Khan (2018). Stable for a small enough h. Sends both in one message.
    Choose it for the exact optimum on a directed graph: it divides by nothing, so it takes larger steps than
    Push-DIGing where some particles are rarely sent to.
    """

    kind: ClassVar = "push_pull"
    vectors: ClassVar = ("x", "offset")  # y less the particle's own gradient
    noisy: ClassVar = False

    def advance(self, state: State, op: Operations) -> State:
        gradient = op.gradient(state.x)
        tracker = state.offset + gradient
        return state.replace(x=op.mix(state.x - op.step_size * tracker), offset=op.push(tracker) - gradient)
