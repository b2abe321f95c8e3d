from typing import ClassVar

import numpy as np

from distlangevin.dynamics.preconditioning import Preconditioned
from distlangevin.dynamics.rule import Rule, Setting
from distlangevin.dynamics.underdamped import Underdamped
from distlangevin.tracing.operations import Operations, State

# The dual variable takes this share of the friction from the disagreement. At a third, it settles as fast as the
# disagreement's oscillations die out.
DUAL_SHARE = 1 / 3


class PrimalDualLangevin(Preconditioned, Underdamped):
    """Underdamped Langevin with a dual variable c: dp = -(Pg + Lx + c + gamma p) dt + sigma sqrt(gamma P) dW.

    Source: BAOAB (Leimkuhler and Matthews, 2013), with dc = gamma Lx dt / 3 in the part of EXTRA's correction. Stable
    for h^2 lam < 4, with lam the largest eigenvalue of PH + L. Sends x. Choose it to sample from unequal shards, as
    [posterior] does: c cancels the pull of each shard, so on a Gaussian every particle's mean is exact at any coupling.
    """

    kind: ClassVar = "primal_dual_langevin"
    vectors: ClassVar = ("x", "p", "dual")

    def settled(self, setting: Setting) -> Rule:
        if self.preconditioner is None:
            return self.with_friction(setting.slowest)
        rule = self.with_preconditioner_read(setting.dim)
        matrix = np.array(rule.preconditioner)

        def slowest() -> float:
            if (hessian := setting.hessian()) is None:
                return setting.slowest() * float(np.linalg.eigvalsh(matrix)[0])
            return max(0.0, float(np.linalg.eigvals(matrix @ hessian).real.min()))

        return rule.with_friction(slowest)

    def advance(self, state: State, op: Operations) -> State:
        op = self.preconditioned(op)
        gradient, lx = op.gradient(state.x), op.laplacian(state.x)
        z = op.normal() if self.sigma else op.zeros
        x, p = self.update((state.x, state.p), gradient + state.dual, (lx,), z, op.coefficients(self))
        # This is gamma h for a small step. For a large one, it is the friction that BAOAB really applies.
        damping = 2 * np.tanh(float(self.friction) * op.step_size / 2)
        return state.replace(x=x, p=p, dual=state.dual + op.exchange_share * DUAL_SHARE * damping * lx)
