from typing import ClassVar, Literal

from distlangevin.dynamics.rule import Number, Numbers, Rule
from distlangevin.section import key
from distlangevin.tracing.operations import Operations, State


class Overdamped(Rule):
    """Overdamped Langevin dynamics by Euler-Maruyama: x -= h (g + Lx) - sigma sqrt(h) z.

    Source: Borovykh, Kantas, Parpas and Pavliotis (2021). Stable for h lam < 2, with lam the largest
    eigenvalue of the Hessian plus L. Sends x. Choose it as the plain model; with sigma = 0 it is gradient
    flow, and on a min-max objective gradient descent-ascent.
    """

    kind: ClassVar = "overdamped"
    scheme: Literal["euler", "leimkuhler_matthews"] = key("How the noise is discretised.", "euler")

    def advance(self, state: State, op: Operations) -> State:
        state = super().advance(state, op)
        return state.replace(x=op.prox(state.x))

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x,), (lx,), (h, kick) = state, coupling, c
        return (x - h * (g + lx) + kick * z,)
