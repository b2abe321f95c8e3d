from math import sqrt
from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat

from distlangevin.dynamics.rule import Automatic, Rule, Setting, rounded
from distlangevin.section import key
from distlangevin.tracing.operations import Operations, State


class ProxSkip(Rule):
    """ProxSkip: v = x - h (g - c). On a shared coin with chance p, x = v - Lv / lambda_max and c += (p/h)(x - v).

    Otherwise x = v. Source: Mishchenko, Malinovsky, Stich and Richtárik (2022). Stable for h < 2 / smoothness. Sends
    v, and only when the coin says so. Choose it for the exact optimum when gradients are cheaper than rounds and the
    graph is well connected.
    """

    kind: ClassVar = "proxskip"
    vectors: ClassVar = ("x", "control")
    noisy: ClassVar = False
    probability: Annotated[float, Field(gt=0, le=1)] | Automatic = key(
        "p. `auto` is sqrt(convexity lambda_max / (smoothness lambda2)), or 1 if that is larger.", "auto"
    )
    lambda_max: PositiveFloat | Automatic = key("The largest eigenvalue of L, or a bound on it.", "auto")

    def settled(self, setting: Setting) -> Rule:
        changes = {}
        if self.lambda_max == "auto":
            changes["lambda_max"] = rounded(setting.spectrum()[1] or 1.0)
        if self.probability == "auto":
            low, high = setting.spectrum()
            smoothness = setting.smoothness()
            probability = sqrt(setting.convexity * high / (smoothness * low)) if smoothness and low else 1.0
            changes["probability"] = rounded(min(1.0, probability))
        return self.model_copy(update=changes)

    def advance(self, state: State, op: Operations) -> State:
        local = state.x - op.step_size * (op.gradient(state.x) - state.control)
        if not op.coin(self.probability):
            return state.replace(x=op.prox(local))
        pull = op.laplacian(local) * (1 / float(self.lambda_max))
        dual_step = float(self.probability) * op.exchange_share / op.step_size
        return state.replace(x=op.prox(local - pull), control=state.control - dual_step * pull)
