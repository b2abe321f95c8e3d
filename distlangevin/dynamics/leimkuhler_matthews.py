from typing import ClassVar

from distlangevin.arrays import Floats
from distlangevin.dynamics.overdamped import Overdamped
from distlangevin.dynamics.rule import Number, Numbers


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
        (x, last_noise), (lx,), (h, kick) = state, coupling, c
        return x - h * (g + lx) + 0.5 * kick * (last_noise + z), z
