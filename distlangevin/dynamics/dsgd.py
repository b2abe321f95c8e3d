"""SGD with momentum, averaged by gossip or exactly."""

from typing import ClassVar

from distlangevin.dynamics.rule import Rule
from distlangevin.section import key
from distlangevin.tracing.nodes import VECTOR
from distlangevin.tracing.operations import Operations, State


class Dsgd(Rule):
    """Decentralized SGD with momentum, which adapts and then combines: v = beta v + g and x = W(x - h v).

    Source: Lian and others (2017); Yu, Jin and Yang (2019). Stable for h < 2 (1 + beta) / smoothness. Sends the point
    in brackets, so the exchange waits for the gradient. Choose it to train with mini-batches. Where shards differ it
    stalls at a bias of order h.
    """

    kind: ClassVar = "dsgd"
    vectors: ClassVar = ("x", "velocity")
    noisy: ClassVar = False
    momentum: float = key("beta.", 0.0, ge=0, lt=1)

    def advance(self, state: State, op: Operations) -> State:
        if not self.momentum:
            return state.replace(x=op.mix(state.x - op.step_size * op.gradient(state.x)))
        velocity = self.momentum * state.velocity + op.gradient(state.x)
        return state.replace(x=op.mix(state.x - op.step_size * velocity), velocity=velocity)

    @property
    def widths(self) -> dict[str, int]:
        """Without momentum there is no velocity, which the theory would take for a mode that never decays."""
        return super().widths if self.momentum else {"x": VECTOR}


class AllReduce(Dsgd):
    """Centralized SGD with momentum: `dsgd` with the exact mean for W. With `communication.every` it is local SGD.

    Source: Dekel and others (2012); Stich (2019). Stable for h < 2 (1 + beta) / smoothness. Sends sums up a spanning
    tree and the mean down: 2(N - 1) messages a step, in twice as many rounds as the tree is deep. Choose it as the
    baseline that shows what gossip saves.
    """

    kind: ClassVar = "all_reduce"

    def advance(self, state: State, op: Operations) -> State:
        return super().advance(state, op.replace(mix=op.average))
