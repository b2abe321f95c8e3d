from math import sqrt
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from distlangevin.dynamics.rule import Automatic, Rule, Setting, rounded
from distlangevin.section import key
from distlangevin.tracing.operations import Operations, State


class Admm(Rule):
    """Linearised ADMM: x -= (g + a + r Ux) / (2 r d + 1/h), then a += r Ux.

    U is the Laplacian with unit weights, and d a particle's degree. Source: Ling, Shi, Wu and Ribeiro (2015). Stable
    for h < 2 / smoothness, whatever r is. Sends x, and one exchange serves both updates. Choose it for the exact
    optimum with no weights to choose, and with the exchange hidden behind the gradient.
    """

    kind: ClassVar = "admm"
    vectors: ClassVar = ("x", "dual")
    noisy: ClassVar = False
    penalty: PositiveFloat | Automatic = key(
        "r. `auto` is sqrt(convexity smoothness / (lambda2 lambda_max)), with the eigenvalues of U.", "auto"
    )

    def settled(self, setting: Setting) -> Rule:
        if self.penalty != "auto":
            return self
        low, high = setting.unit_spectrum()
        curvatures = setting.convexity * setting.smoothness()
        penalty = rounded(sqrt(curvatures / (low * high))) if curvatures and low else 1.0
        return self.model_copy(update={"penalty": penalty})

    def advance(self, state: State, op: Operations) -> State:
        penalty = float(self.penalty)
        pull = penalty * op.unit_laplacian(state.x)
        # This is the previous step's dual update, which had to wait for the neighbours' new positions.
        dual = state.dual + np.where(op.step > 0, op.exchange_share, 0.0) * pull
        scale = 1 / (2 * penalty * op.degree + 1 / op.step_size)
        return state.replace(x=op.prox(state.x - scale * (op.gradient(state.x) + dual + pull), scale), dual=dual)
