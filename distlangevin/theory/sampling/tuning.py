"""Choosing the preconditioner, friction, coupling and step at which every particle samples the posterior."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.preconditioning import Preconditioned
from distlangevin.dynamics.rule import Rule, rounded
from distlangevin.dynamics.underdamped import WithFriction
from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import significant
from distlangevin.theory.linear.expansion import linearised
from distlangevin.theory.linear.modes import TINY_STEP, mixes
from distlangevin.theory.sampling.chains import Chain
from distlangevin.theory.sampling.posterior import PosteriorTheory, unpreconditioned
from distlangevin.theory.stability.limits import Modes, block_size

STEP_SHARE, UNSTEADY_STEP_SHARE = 0.8, 0.4  # of the stability limit
# The theory sees only a Gaussian. This keeps the step well short of the curvature's limit, and so keeps small the
# bias that higher derivatives add.
LEAST_SAFETY_FACTOR = 4.0
MOST_TRIES, LARGEST_JUMP, AIM = 20, 16.0, 0.9


def tuned_for_posterior(problem: Problem, settle: Callable[[Problem], Problem]) -> Problem:
    """The problem with the keys that [posterior] chooses. `settle` resolves a rule's other automatic keys."""
    config, section = problem.config, problem.config.posterior
    if section is None:
        return problem
    theory = PosteriorTheory(problem)
    rule = _with_preconditioner_and_friction(theory, config.dynamics)
    # A step that is sure to be stable lets the rule's other keys, and the gain of any compression, be settled first.
    settled = settle(problem.with_config(dynamics=rule.model_copy(update={"step": TINY_STEP})))
    rule = settled.config.dynamics.model_copy(update={"step": rule.step})
    scalable = section.coupling == "auto" and config.graph.strength == 1 and not mixes(problem.steady_trace(rule))
    step, coupling = rule.step, 1.0
    if theory.describes(rule):
        search = _Search(theory, rule, scalable, settled.config.communication.gain or 1.0)
        if step == "auto":
            step, coupling = search.cheapest()
        elif scalable:
            coupling = search.strongest_coupling(step)
    elif step == "auto":
        raise InputError(f"[posterior] has no theory from which to choose a step for {rule.name}. Give dynamics.step.")
    if section.coupling == "auto":
        section = section.model_copy(update={"coupling": coupling})
    tuned = problem.with_config(dynamics=rule.model_copy(update={"step": step}), posterior=section)
    return tuned.with_scaled_weights(coupling, patient=True)


def _with_preconditioner_and_friction(theory: PosteriorTheory, rule: Rule) -> Rule:
    target = theory.target
    if isinstance(rule, Preconditioned) and rule.preconditioner is None:
        inverse_hessian = target.covariance * (target.nodes / target.temperature)
        rule = rule.model_copy(update={"preconditioner": inverse_hessian.tolist()})
    if getattr(rule, "friction", None) == "auto":
        # Half of critical damping decorrelates the position and its square equally fast, and that is the square's best.
        root = theory.root(rule)
        slowest = np.linalg.eigvalsh(root @ target.hessian @ root)[0]
        rule = rule.model_copy(update={"friction": rounded(np.sqrt(slowest))})
    return rule


class _Search:
    """Candidates are ranked by a safety factor. As it grows, the bias falls and the cost of a draw rises.

    Where the coupling is free, the factor is its stiffness as a multiple of the stiffest shard's, and the step is
    as large as that allows. Otherwise the factor divides the largest step.
    """

    def __init__(self, theory: PosteriorTheory, rule: Rule, scalable: bool, gain: float) -> None:
        self.theory, self.rule, self.scalable, self.gain = theory, rule, scalable, gain
        problem = theory.problem
        self.trace = problem.steady_trace(unpreconditioned(rule))
        steady = problem.fixed and theory.exact_links
        if scalable and isinstance(rule, WithFriction) and not (steady and problem.config.communication.every == 1):
            raise InputError(
                f"The stiff coupling that [posterior] needs would make the momentum of {rule.name} resonate on links "
                "that fail, lag or change. Remove dynamics.kind, or use gradient_tracking."
            )
        self.share = STEP_SHARE if steady else UNSTEADY_STEP_SHARE
        self.lambda_max = float(theory.modes.mu[-1])
        self.stiffest = _stiffest_shard(theory, theory.root(rule))

    def cheapest(self) -> tuple[float, float]:
        """The largest step, and its coupling, whose bias is within the tolerance, or else as near to it as can be."""
        theory = self.theory
        safety_factor = self._refined(
            LEAST_SAFETY_FACTOR, lambda rule, coupling: theory.modal(rule, self.gain * coupling)
        )
        if theory.joint(self.rule) is not None:
            safety_factor = self._refined(safety_factor, theory.joint)
        return self._candidate(safety_factor)

    def strongest_coupling(self, step: float) -> float:
        """At a given step, a stronger coupling lessens the bias and costs nothing."""
        if not self.lambda_max:
            return 1.0
        low, high, steps = 1e-6 * self.stiffest, 1e18 * self.stiffest, np.array([step / self.share])
        if not self._modes(low).stable(self.trace, steps)[0]:
            limit = self.share * self._modes(low).largest_stable_step(self.trace)
            raise InputError(
                f'dynamics.step = {step:g} leaves no room for a coupling. Go well below {limit:.3g}, or use "auto".'
            )
        while high > 1.01 * low:
            middle = np.sqrt(low * high)
            low, high = (middle, high) if self._modes(middle).stable(self.trace, steps)[0] else (low, middle)
        return significant(low / self.lambda_max, 4)

    def _modes(self, top: float) -> Modes:
        """The extreme modes, if the coupling's largest eigenvalue is `top`."""
        hessians = np.array([1e-3, 1.0])[:, None, None] * self.stiffest * np.eye(block_size(self.trace))
        return Modes.product([0.0, top], hessians)

    def _candidate(self, safety_factor: float) -> tuple[float, float]:
        if self.scalable:
            top = safety_factor * self.stiffest
            step = self.share * self._modes(top).largest_stable_step(self.trace)
            coupling = top / self.lambda_max if self.lambda_max else 1.0
            return significant(step, 4), significant(coupling, 4)
        return significant(self.share * self._fixed_limit / safety_factor, 4), 1.0

    @cached_property
    def _fixed_limit(self) -> float:
        limit = self._modes(self.gain * self.lambda_max).largest_stable_step(self.trace)
        if not 0 < limit < np.inf:
            raise InputError("[posterior] finds no stable step for this rule and graph. Use another dynamics.kind.")
        return limit

    def _refined(self, safety_factor: float, chain_of: Callable[[Rule, float], Chain | None]) -> float:
        """Move the factor until the bias, which is about inverse to it, is just within the tolerance."""
        tolerance, best = self.theory.section.tolerance, None
        last_factor, last_bias = safety_factor, np.inf
        for _ in range(MOST_TRIES):
            step, coupling = self._candidate(safety_factor)
            bias = _bias(chain_of(self.rule.model_copy(update={"step": step}), coupling)) / tolerance
            if bias <= 1:
                best = min(safety_factor, best or np.inf)
                if bias > AIM**2 or safety_factor == LEAST_SAFETY_FACTOR:
                    break
            elif best is None and safety_factor > 2 * last_factor and AIM * last_bias < bias < np.inf:
                return last_factor  # a coupling that the user fixed leaves a bias that no step removes
            last_factor, last_bias = safety_factor, bias
            safety_factor = max(
                LEAST_SAFETY_FACTOR, safety_factor * float(np.clip(bias / AIM, 1 / LARGEST_JUMP, LARGEST_JUMP))
            )
        if best is None and last_bias == np.inf:
            raise InputError("[posterior] finds no step at which this rule settles. Use another dynamics.kind.")
        return best or last_factor


def _bias(chain: Chain | None) -> float:
    assert chain is not None
    try:
        with np.errstate(all="ignore"):
            return max(chain.errors(chain.stationary()))
    except FloatingPointError:
        return np.inf


def _stiffest_shard(theory: PosteriorTheory, root: Floats) -> float:
    """The largest curvature that any particle can meet, after preconditioning."""
    problem, hessians = theory.problem, theory.target.expansion.hessians
    if not theory.target.expansion.exact:
        # At the origin every row has the same curvature, so the Hessians there are a multiple of their bound.
        hessians = linearised(problem.objective, problem.graph.nodes, np.zeros(len(root))).hessians
        hessians = hessians * max(1.0, problem.smoothness / np.linalg.eigvalsh(hessians).max())
    return float(np.linalg.eigvalsh(root @ hessians @ root).max())
