"""A forecast against the invariant law exp(-V/T): the risk bound, and three distances."""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.overdamped import Overdamped
from distlangevin.dynamics.underdamped import WithFriction
from distlangevin.engine.start import Uniform
from distlangevin.problem.problem import Problem
from distlangevin.theory.forecast.series import Forecast
from distlangevin.theory.linear.blocks import Blocks
from distlangevin.theory.linear.gaussians import distances_between
from distlangevin.theory.linear.modes import mixes
from distlangevin.theory.stability.limits import conserves_a_sum

CURVE_WORK = 2e9  # blocks times side cubed, for the distances before the last step
RISK_TERMS = "least_energy", "stationary_term", "transient_term", "transient_at_start", "transient_rate"


class QuadraticEnergy(NamedTuple):
    """V as a quadratic: its Hessian's eigenpairs by block, and in that basis its minimiser less the point."""

    curvatures: Floats
    basis: Floats
    minimiser: Floats


def _quadratic_energy(blocks: Blocks, coupling: float) -> QuadraticEnergy:
    """The energy V whose Laplacian is `coupling` times L."""
    curvatures, basis = np.linalg.eigh(
        blocks.matrix(lambda x: blocks.hessian_times(x) + coupling * blocks.couplings[0](x))
    )
    curvatures[np.abs(curvatures) < 1e-14 * curvatures.max()] = 0.0
    slopes = _in_basis(basis, blocks.slopes)
    return QuadraticEnergy(
        curvatures, basis, -np.divide(slopes, curvatures, out=np.zeros_like(slopes), where=curvatures != 0)
    )


def _in_basis(basis: Floats, x: Floats) -> Floats:
    return np.einsum("bij,bi->bj", basis, x.reshape(len(x), -1))


def _why_no_energy(problem: Problem, forecast: Forecast) -> str | None:
    rule = problem.config.dynamics
    if not problem.fixed or problem.config.communication.every > 1 or forecast.evolution.blocks.signs.min() < 0:
        return "only a descent on a fixed undirected graph, exchanging at every step, follows an energy"
    if not problem.quadratic and problem.convexity is None:
        return "only the curvature at one minimum is known, which is blind to barriers; record.gap measures the gap"
    if conserves_a_sum(problem.trace) or (isinstance(rule, WithFriction) and mixes(problem.trace)):
        return f"{rule.name} does not follow the energy V"
    if rule.sigma_schedule or (rule.step_schedule and mixes(problem.trace)):
        return "a schedule keeps changing the invariant law"
    return None if forecast.evolution.leaps else "at this size only the recorded steps are followed"


def risk_bound(problem: Problem, forecast: Forecast) -> dict[str, Any]:
    """E V(x_t) - V* <= (E V(x_0) - V*) exp(-2 gap t) + (E_pi V - V*), for the overdamped equation."""
    rule, blocks = problem.config.dynamics, forecast.evolution.blocks
    if not isinstance(rule, Overdamped):
        return dict.fromkeys(RISK_TERMS) | {"reason": "it is a bound for overdamped dynamics"}
    if reason := _why_no_energy(problem, forecast):
        return dict.fromkeys(RISK_TERMS) | {"reason": reason}
    curvatures, _, minimiser = _quadratic_energy(blocks, 1.0)
    if curvatures.min() < 0 or not curvatures.any():
        return dict.fromkeys(RISK_TERMS) | {"reason": "V has no minimum to fall to"}
    least = blocks.nodes * forecast.least - np.sum(curvatures * minimiser**2) / 2
    stationary = blocks.counts @ np.count_nonzero(curvatures, axis=1) * rule.sigma**2 / 4
    at_start, rate = forecast.columns["energy"][0] - least, 2 * curvatures[curvatures > 0].min()
    transient = at_start * np.exp(-rate * forecast.clock()[-1])
    label = "for continuous time: Euler's step raises the stationary term, to the energy's floor less least_energy"
    if not problem.quadratic:
        label += "; an estimate from the local curvature, and not a bound"
    return dict(zip(RISK_TERMS, (least, stationary, transient, at_start, rate), strict=True)) | {"label": label}


def distances(problem: Problem, forecast: Forecast) -> dict[str, Any]:
    """The distances to the invariant law from that of all positions: at the last step, and in `curve` earlier."""
    rule, blocks, start = problem.config.dynamics, forecast.evolution.blocks, problem.start
    nothing = dict.fromkeys(("w2", "kl", "chi_squared"))
    if not rule.sigma:
        return nothing | {"reason": "with sigma = 0 there is no invariant density"}
    if isinstance(start, Uniform) and start.low != start.high:
        return nothing | {"reason": "a uniform start is not Gaussian, so there is no closed form"}
    if reason := _why_no_energy(problem, forecast):
        return nothing | {"reason": reason}
    energy = _quadratic_energy(blocks, 1 / float(rule.step) if mixes(problem.trace) else 1.0)
    if energy.curvatures.min() <= 0:
        return nothing | {"reason": "V is flat in some direction, so there is no invariant law"}
    steps = list(forecast.kept)
    if len(blocks.counts) * blocks.size**3 * len(steps) >= CURVE_WORK:
        steps = steps[-1:]
    rows = []
    for step in steps:
        error, covariance = forecast.expect.positions(forecast.kept[step])
        assert covariance is not None
        offset, variances = _in_basis(energy.basis, error) - energy.minimiser, rule.sigma**2 / 2 / energy.curvatures
        rows.append(distances_between(offset, energy.basis.mT @ covariance @ energy.basis, variances, blocks.counts))
    w2, kl, logs = np.transpose(rows)
    curve = {"w2": w2, "kl": kl, "chi_squared": np.expm1(logs), "log1p_chi_squared": logs}
    figures: dict[str, Any] = {name: values[-1] for name, values in curve.items()}
    if np.isinf(kl[-1]):
        figures["reason"] = "KL and chi-squared are infinite: the law has no density yet"
    elif np.isinf(logs[-1]):
        figures["reason"] = "chi-squared is infinite: some variance is over twice the invariant one"
    elif np.isinf(figures["chi_squared"]):
        figures["reason"] = "chi-squared is too large for a float; see log1p_chi_squared"
    if "data" in type(problem.config.objective).model_fields:
        figures["label"] = "this is not the distance to the posterior, which may be far off: [posterior] gives that"
    return figures | {"curve": {"step": steps, **curve}}
