"""Overdamped Langevin dynamics, in its two schemes."""

from typing import ClassVar, Literal

from distlangevin.arrays import Floats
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
        (x,), (lx,), (h, noise_scale) = state, coupling, c
        return (x - h * (g + lx) + noise_scale * z,)


class LeimkuhlerMatthews(Overdamped):
    """Overdamped Langevin with averaged noise: x -= h (g + Lx) - sigma sqrt(h) (z_n + z_{n+1}) / 2.

    Source: Leimkuhler and Matthews (2013). Stable for h lam < 2, as Euler is. Sends x. Choose it to sample:
    at Euler's cost, its stationary law is exact for Gaussians and second-order accurate otherwise.
    """

    kept: ClassVar = ("last_noise",)

    def start(self, x: Floats, z: Floats | None) -> dict[str, Floats]:
        return {} if z is None else {"last_noise": z}

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, last_noise), (lx,), (h, noise_scale) = state, coupling, c
        return x - h * (g + lx) + 0.5 * noise_scale * (last_noise + z), z
