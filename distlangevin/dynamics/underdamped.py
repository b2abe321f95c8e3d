"""Rules with momentum and friction: underdamped Langevin, and the heavy ball, which is that without noise."""

from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.rule import Automatic, Number, Numbers, Rule, Setting, rounded
from distlangevin.errors import InputError
from distlangevin.section import key


class WithFriction(Rule):
    """A rule whose momentum is damped."""

    friction: PositiveFloat | Automatic = key("gamma. `auto` is critical damping, 2 sqrt(beta).", "auto")

    def settled(self, setting: Setting) -> Rule:
        return self.with_friction(setting.slowest)

    def with_friction(self, slowest: Callable[[], float]) -> Self:
        """`slowest` gives beta, the least curvature, and is called only if the friction is automatic."""
        if self.friction != "auto":
            return self
        if not (curvature := slowest()):
            raise InputError('dynamics.friction = "auto" needs some curvature or a spectral gap. Give a number.')
        return self.model_copy(update={"friction": rounded(2 * np.sqrt(curvature))})


class Underdamped(WithFriction):
    """Underdamped Langevin by BAOAB: dx = p dt, dp = -(g + Lx + gamma p) dt + sigma sqrt(gamma) dW.

    Source: Leimkuhler and Matthews (2013). Stable for h^2 lam < 4. Sends x. Choose it to sample an
    ill-conditioned target: its rate is sqrt(beta) where the overdamped one is beta, the least curvature.
    The half kick that ends a step joins the one that starts the next, so p is stored half a kick behind x.
    """

    kind: ClassVar = "underdamped"
    kept: ClassVar = ("p",)

    def coefficients(self, k: Integers, h: Floats, sigma: Floats) -> Numbers:
        previous = self.step_sizes(np.maximum(k - 1, 0)) if self.step_schedule else h
        kick = (h + np.where(k > 0, previous, 0.0)) / 2
        lost = -np.expm1(-float(self.friction) * h)  # the share of the momentum that friction takes in a step
        return h / 2, kick, 1 - lost, sigma * np.sqrt(lost * (2 - lost) / 2)

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, p), (lx,), (drift, kick, damping, noise_scale) = state, coupling, c
        kicked = p - kick * (g + lx)
        damped = damping * kicked + noise_scale * z
        return x + drift * (kicked + damped), damped


class HeavyBall(Underdamped):
    """The heavy ball: x'' + gamma x' + g + Lx = 0, which is underdamped Langevin without noise.

    Source: Polyak (1964). Stable for h^2 lam < 4. Sends x. Choose it to optimize or average faster than
    gradient flow: at critical damping, rounds grow like 1/sqrt(lambda2) and not 1/lambda2.
    """

    kind: ClassVar = "heavy_ball"
    noisy: ClassVar = False
