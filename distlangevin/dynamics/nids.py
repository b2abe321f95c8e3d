from typing import ClassVar

import numpy as np

from distlangevin.dynamics.rule import Rule
from distlangevin.tracing.operations import Operations, State


class Nids(Rule):
    """NIDS: x+ = (I + W)/2 (2x - x- - h (g - g-)), from x_1 = x_0 - h g_0.

    Source: Li, Shi and Yan (2019). Stable for h < 2 / smoothness whenever lambda_max <= 2. Sends the point
    in brackets, so the exchange waits for the gradient. Choose it for the exact optimum in the fewest
    rounds: its step does not depend on the graph. The recursion is summed over steps, as EXTRA's is.
    """

    kind: ClassVar = "nids"
    vectors: ClassVar = ("x", "correction")
    noisy: ClassVar = False

    def advance(self, state: State, op: Operations) -> State:
        proposal = state.x - (op.step_size * op.gradient(state.x) + state.correction)
        pull = np.where(op.step > 0, 0.5, 0.0) * op.laplacian(proposal, "proposal")
        # The correction acts at every step, so it must grow more slowly where exchanges are rarer.
        return state.replace(x=op.prox(proposal - pull), correction=state.correction + op.exchange_share * pull)
