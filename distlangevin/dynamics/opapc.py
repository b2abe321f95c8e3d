from math import floor, sqrt
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from distlangevin.arrays import Floats
from distlangevin.dynamics.chebyshev import SpectrumKeys
from distlangevin.dynamics.rule import Automatic, Setting, rounded
from distlangevin.errors import InputError
from distlangevin.section import key
from distlangevin.tracing.operations import Operations, State

MOST_ROUNDS = 10_000  # in a step


class Opapc(SpectrumKeys):
    """OPAPC, the optimal proximal alternating predictor-corrector: Nesterov's momentum around Chebyshev gossip.

    Source: Kovalev, Salim and Richtárik (2020), with 1/h for the smoothness. Stable for h <= 1 / smoothness. Sends its
    predictor through floor(sqrt(lambda_max / lambda2)) rounds a step. Choose it for the exact optimum in the fewest
    gradients. Its rounds are optimal in the worst case, but are often more than those of NIDS.
    """

    kind: ClassVar = "opapc"
    vectors: ClassVar = ("x", "anchor", "dual")
    convexity: PositiveFloat | Automatic = key("m, the strong convexity of every f_i.", "auto")

    def settled(self, setting: Setting) -> Self:
        rule = super().settled(setting)
        if rule.condition > MOST_ROUNDS**2:
            raise InputError(f"On this graph opapc needs over {MOST_ROUNDS:,} rounds a step, which is the limit.")
        if self.convexity != "auto":
            return rule
        if not setting.convexity:
            raise InputError("opapc needs a strongly convex objective. To average, use chebyshev.")
        return rule.model_copy(update={"convexity": rounded(setting.convexity)})

    def start(self, x: Floats, z: Floats | None) -> dict[str, Any]:
        return {"anchor": x}

    def advance(self, state: State, op: Operations) -> State:
        m, root = float(self.convexity), sqrt(self.condition)
        rounds = floor(root * (1 + 1e-9))
        q = ((root - 1) / (root + 1)) ** rounds
        tau = np.minimum(1, (1 + q) / (2 * (1 - q)) * np.sqrt(m * op.step_size))
        eta = op.step_size / (4 * tau)
        theta, shrink = (1 + q**2) / (eta * (1 + q) ** 2), 1 / (1 + eta * m)

        point = tau * state.x + (1 - tau) * state.anchor
        force = op.gradient(point) - m * point
        predictor = shrink * (state.x - eta * (force + state.dual))
        mixed = op.chebyshev(predictor, rounds, float(self.lambda2), float(self.lambda_max))
        dual = state.dual + (op.exchange_share * theta) * (predictor - mixed)
        x = shrink * (state.x - eta * (force + dual))
        return state.replace(x=x, anchor=point + 2 * tau / (2 - tau) * (x - state.x), dual=dual)
