from typing import ClassVar

from distlangevin.dynamics.dsgd import Dsgd
from distlangevin.tracing.operations import Operations, State


class AllReduce(Dsgd):
    """Centralized SGD with momentum: `dsgd` with the exact mean for W. With `communication.every` it is local SGD.

    Source: Dekel and others (2012); Stich (2019). Stable for h < 2 (1 + beta) / smoothness. Sends sums up a spanning
    tree and the mean down: 2(N - 1) messages a step, in twice as many rounds as the tree is deep. Choose it as the
    baseline that shows what gossip saves.
    """

    kind: ClassVar = "all_reduce"

    def advance(self, state: State, op: Operations) -> State:
        return super().advance(state, op.replace(mix=op.average))
