"""How near a sampler comes to the posterior: by the theory, and as a run measured it."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.batch_moments import BatchMoments
from distlangevin.engine.start import Uniform
from distlangevin.problem.problem import Problem
from distlangevin.theory.forecast.series import DENSE_LIMIT, start_moments
from distlangevin.theory.linear.evolution import Law
from distlangevin.theory.sampling.chains import Chain
from distlangevin.theory.sampling.posterior import LARGEST_JOINT, PosteriorTheory

ENOUGH_DRAWS = 400  # independent ones. They leave a mean with an error of 0.05 standard deviations.
FORGOTTEN = 0.01  # of a standard deviation: a law this near to the stationary one has forgotten its start
STANDARD_ERRORS = 4.0
MOST_CHOSEN_STEPS = 1_000_000  # a longer run is for the user to ask for
LEAST_WARM_UP, MOST_WARM_UP = 0.1, 0.5  # as shares of the run


@dataclass(frozen=True)
class Expected:
    """What the theory says of a run."""

    exact: bool
    label: str  # how it is inexact
    bias: dict[str, float]
    distance: dict[str, list[float]]
    warm_up: int
    steps_per_draw: float

    @property
    def steps_needed(self) -> int:
        return _rounded_up(max(self.warm_up, LEAST_WARM_UP * self._sampling / (1 - LEAST_WARM_UP)) + self._sampling)

    @property
    def _sampling(self) -> float:
        return max(ENOUGH_DRAWS * self.steps_per_draw, self.warm_up)  # warm-up may take at most half of a run


def add_posterior(summary: dict[str, Any], posterior: dict[str, Any]) -> None:
    """Add `posterior` to a summary. Its verdict replaces the optimizer's, as a sampler does not seek the optimum."""
    summary["posterior"] = posterior
    if "verdict" in summary.get("accounting", {}):
        summary["accounting"] |= {"verdict": posterior["verdict"], "costs": []}


def steps_to_mix(problem: Problem) -> int:
    """The length of a run for which none was given. It is never below the usual default."""
    expected = _expected(PosteriorTheory(problem), problem.config.steps, 0, LARGEST_JOINT)
    needed = 0 if expected is None else expected.steps_needed
    return max(problem.config.steps, min(needed, MOST_CHOSEN_STEPS))


def predicted_posterior(problem: Problem, steps: int, edge_messages: float) -> dict[str, Any]:
    """The summary's `posterior`, for a run that has not been made."""
    theory = PosteriorTheory(problem)
    expected = _expected(theory, steps, edge_messages, DENSE_LIMIT)
    summary = _theory_entries(theory, expected)
    if expected is not None:
        warm_up = min(max(expected.warm_up, LEAST_WARM_UP * steps), MOST_WARM_UP * steps)
        summary |= _mixing(ceil(warm_up), (steps - warm_up) / expected.steps_per_draw, edge_messages)
        summary |= {"mixed": steps >= expected.steps_needed, "steps_needed": expected.steps_needed}
    return summary | {"verdict": _verdict(summary, steps, theory.section.tolerance)}


def sampled_posterior(
    problem: Problem, batches: BatchMoments, edge_messages: float
) -> tuple[dict[str, Any], dict[str, Floats]]:
    """The summary's `posterior`, and the arrays of posterior.npz, for a run of at least one step."""
    theory, steps = PosteriorTheory(problem), int(batches.counts.sum())
    expected = _expected(theory, steps, edge_messages, LARGEST_JOINT)
    warm_up = MOST_WARM_UP * steps if expected is None else max(expected.warm_up, LEAST_WARM_UP * steps)
    length = int(batches.counts[0])
    dropped = min(ceil(warm_up / length), int(MOST_WARM_UP * steps) // length)
    kept = batches.after(dropped)
    (mean, sd), sizes = kept.pooled(), kept.effective_sample_sizes()
    measured = float(sizes.mean(axis=0).min())
    # The least of many noisy estimates is too low, so the measurement overrules the theory only by a clear margin.
    if expected is not None and measured >= ENOUGH_DRAWS / 2:
        needed_by_run = 0
    else:
        needed_by_run = _rounded_up(steps * ENOUGH_DRAWS / max(measured, 1))
    needed, size = needed_by_run, measured
    if expected is not None:
        predicted = kept.counts.sum() / expected.steps_per_draw
        if steps < expected.steps_needed:  # then batches are too short to measure anything
            needed, size = expected.steps_needed, min(measured, predicted)
        else:
            needed = max(needed_by_run, expected.steps_needed)
    summary = _theory_entries(theory, expected) | _mixing(dropped * length, size, edge_messages)
    summary |= {"mixed": steps >= needed, "steps_needed": needed, "measured": theory.target.errors(mean, sd)._asdict()}
    summary["verdict"] = _verdict(summary, steps, theory.section.tolerance) + _on_discrepancy(summary)
    return summary, {"mean": mean, "sd": sd, "ess": sizes}


def _theory_entries(theory: PosteriorTheory, expected: Expected | None) -> dict[str, Any]:
    target = theory.target
    reference = {"kind": "exact" if target.expansion.exact else "laplace", "mean": target.mean, "sd": target.sd}
    if expected is None:
        reason = "the theory finds no stationary law for this rule and step"
        return {"reference": reference, "exact": False, "bias": None, "bias_reason": reason, "distance": None}
    return {
        "reference": reference,
        "exact": expected.exact,
        **({"label": expected.label} if expected.label else {}),
        "bias": expected.bias,
        "steps_per_draw": expected.steps_per_draw,
        "distance": expected.distance,
    }


def _mixing(warm_up: int, size: float, edge_messages: float) -> dict[str, Any]:
    return {"warmup": warm_up, "ess": size, "ess_per_message": size / edge_messages if edge_messages else None}


def _expected(theory: PosteriorTheory, steps: int, edge_messages: float, largest: int) -> Expected | None:
    problem, rule = theory.problem, theory.problem.config.dynamics
    rule = rule.model_copy(update={"step": problem.last_step_size(steps)})
    if not theory.describes(rule):
        return None
    start = start_moments(problem)
    modal = theory.modal(rule, problem.config.communication.gain or 1.0, start)
    chain: Chain = theory.joint(rule, start=start, largest=largest) or modal
    try:
        with np.errstate(all="ignore"):
            rows = [(step, chain.standardised(law), _distances(chain, law)) for step, law in chain.laws(steps)]
            steps_per_draw = modal.autocorrelation_steps()
    except FloatingPointError:
        return None
    stationary_step, stationary, bias = rows[-1]
    transient = [place for place, (_, errors, _) in enumerate(rows) if np.abs(errors - stationary).max() > FORGOTTEN]
    # The warm-up must not depend on the run's length, so it is rounded up to a step that every run has in its rows.
    last_transient_step, _, _ = rows[max(transient, default=0)]
    warm_up = chain.period << (last_transient_step // chain.period).bit_length()
    if not theory.target.expansion.exact:
        warm_up *= 2  # far from the mode a classifier's loss grows only linearly, so the approach is slower
    curve = {step: distances for step, _, distances in rows if step <= steps}
    if steps > stationary_step:
        curve[steps] = bias
    distance: dict[str, list[float]] = {
        "step": list(curve),
        "edge_messages": [edge_messages * step / max(steps, 1) for step in curve],
        **{name: [each[name] for each in curve.values()] for name in bias},
    }
    label = "; ".join(_approximations(theory, joint=chain is not modal, batches=modal.counts_batches))
    return Expected(
        exact=not label, label=label, bias=bias, distance=distance, warm_up=warm_up, steps_per_draw=steps_per_draw
    )


def _distances(chain: Chain, law: Law) -> dict[str, float]:
    w2, kl = chain.distances(law)
    return chain.errors(law)._asdict() | {"w2": w2, "kl": kl}


def _approximations(theory: PosteriorTheory, joint: bool, batches: bool) -> list[str]:
    problem, config = theory.problem, theory.problem.config
    labels = []
    if not theory.target.expansion.exact:
        labels.append("for the Laplace approximation")
    if not (joint or problem.objective.shared):
        labels.append("as if all shards had one Hessian")
    if not (joint or problem.fixed):
        labels.append("on the mean graph")
    if batches:
        labels.append("with an estimate of the batches' noise")
    elif problem.objective.stochastic:
        labels.append("without the batches' noise")
    if config.communication.lossy:
        labels.append("without the errors of compression")
    if config.communication.delay or problem.asynchronous:
        labels.append("as if no message were late")
    if config.dynamics.step_schedule is not None:
        labels.append("at the last step size")
    if isinstance(problem.start, Uniform) or (not joint and start_moments(problem).sd.any()):
        labels.append("from a Gaussian start")
    return labels


def _verdict(summary: dict[str, Any], steps: int, tolerance: float) -> str:
    sentences = []
    if summary.get("mixed"):
        sentences.append(f"{steps:,} steps are enough to mix: they give about {summary['ess']:,.0f} independent draws.")
    elif "mixed" in summary:
        sentences.append(
            f"{steps:,} steps are too short to have mixed, so the means and standard deviations are not to be trusted. "
            f"It takes about {summary['steps_needed']:,} steps."
        )
    if (bias := summary["bias"]) is None:
        return " ".join([*sentences, f"The bias is unknown: {summary['bias_reason']}."])
    sentences.append(
        f"The coupling and the step leave a bias of up to {bias['mean_error']:.3f} posterior standard deviations in a "
        f"particle's mean, and {bias['sd_error']:.1%} in its spread."
    )
    if "label" in summary:
        sentences.append(f"That is computed {summary['label']}.")
    if max(bias["mean_error"], bias["sd_error"]) > 1.1 * tolerance:
        sentences.append("It is over posterior.tolerance. To lower it, leave the rule, step and coupling open.")
    return " ".join(sentences)


def _on_discrepancy(summary: dict[str, Any]) -> str:
    """Where the posterior is known exactly, a run can contradict a theory that left something out."""
    bias, measured = summary["bias"], summary["measured"]
    if bias is None or not summary["mixed"] or summary["reference"]["kind"] != "exact":
        return ""
    chance = STANDARD_ERRORS * (1 + bias["sd_error"]) / np.sqrt(summary["ess"])
    allowed = {"mean_error": chance, "sd_error": chance / np.sqrt(2)}
    if all(measured[name] <= bias[name] + margin for name, margin in allowed.items()):
        return ""
    return (
        f" But this run is further off than that and chance explain: by {measured['mean_error']:.2f} standard "
        f"deviations in a mean, and {measured['sd_error']:.0%} in a spread."
    )


def _rounded_up(steps: float) -> int:
    """The step count, rounded up to two significant digits."""
    unit = 10 ** max(0, len(str(ceil(steps))) - 2)
    return int(ceil(steps / unit) * unit)
