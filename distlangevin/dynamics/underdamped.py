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
        loss = -np.expm1(-float(self.friction) * h)
        return h / 2, (h + previous * (k > 0)) / 2, 1 - loss, sigma * np.sqrt(loss * (2 - loss) / 2)

    @staticmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        (x, p), (lx,), (drift, kick, damping, heat) = state, coupling, c
        kicked = p - kick * (g + lx)
        damped = damping * kicked + heat * z
        return x + drift * (kicked + damped), damped
