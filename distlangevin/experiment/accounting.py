"""A run's `accounting`: what accuracy cost, the measured and predicted rates, and what sets the pace."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.experiment.probe import Measurement, Probe
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.costs.accuracy import PER_DECADE, costs_per_decade
from distlangevin.theory.figures import Figure, entries
from distlangevin.theory.rates.affordable import affordable_exponent, affordable_rate
from distlangevin.theory.rates.decay import Decay
from distlangevin.theory.rates.fitting import fit_decay
from distlangevin.theory.rates.predicted import mean_separates
from distlangevin.theory.verdict import conclusions

FIT_MARGIN = 0.05  # the relative error of a fit to the series, besides its bend
AGREEMENT = 0.2  # the relative difference within which the predicted rate confirms the measured one


def accounting(problem: Problem, history: Columns, mean: Floats, diverged: bool, probe: Probe | str) -> dict[str, Any]:
    """`mean` is the mean particle at the last step, and `probe` may be the reason why there is none."""
    with np.errstate(all="ignore"):
        predicted = affordable_rate(problem, mean, diverged)
        rates = entries({"predicted_rate": predicted})
        if diverged:
            unknown = Figure(None, "the run diverged")
            leading = {"verdict": "The run diverged.", "costs": []} | entries({"gap_exponent": unknown})
            return leading | rates | _rate_entries("the run diverged", history)
        probed = probe if isinstance(probe, str) else probe.rate()
        exponent, doubtful = _gap_exponent(problem, mean, predicted, probe, probed)
        rates |= _rate_entries(_best_measurement(problem, history, mean, probed), history)
        return conclusions(problem, history, exponent, doubtful=doubtful) | rates


def _best_measurement(problem: Problem, history: Columns, mean: Floats, probed: Measurement | str) -> Measurement | str:
    """The probe's rate, or the series' own where there is no probe or the series pins the rate down further."""
    fitted = _fit_to_series(problem, history, mean)
    if isinstance(fitted, str):
        return f"{probed}, and {fitted}" if isinstance(probed, str) else probed
    if isinstance(probed, str):
        return fitted
    if fitted.decay.low > 0 and probed.decay.low <= fitted.decay.rate <= probed.decay.high:
        low, high = max(fitted.decay.low, probed.decay.low), min(fitted.decay.high, probed.decay.high)
        return fitted._replace(decay=Decay(fitted.decay.rate, low, high))
    return probed


def _fit_to_series(problem: Problem, history: Columns, mean: Floats) -> Measurement | str:
    config, steps = problem.config, history["step"]
    noisy = problem.noisy or config.communication.lossy
    # Only identical convex objectives are sure to leave no disagreement behind.
    settles = problem.convexity is not None and problem.objective.shared and problem.spectrum.components == 1
    fit = fit_decay(steps, history["consensus_error"], float(mean @ mean), noisy or not settles)
    if isinstance(fit, str):
        return fit
    first, last = window = int(steps[fit.first]), int(steps[fit.last])
    margin, label = FIT_MARGIN + fit.bend, "an estimate from the fall of consensus_error"
    decades = fit.rate * (last - first) / np.log(10)
    if noisy or not mean_separates(problem) or decades < 1:
        return Measurement(
            Decay(fit.rate, 0.0, fit.rate * (1 + margin)), window, f"{label}, which may hide slower modes"
        )
    return Measurement(Decay(fit.rate, fit.rate * (1 - 2 * margin), fit.rate * (1 + margin)), window, label)


def _rate_entries(measured: Measurement | str, history: Columns) -> dict[str, Any]:
    if isinstance(measured, str):
        missing = entries({"measured_rate": Figure(None, measured)})
        return missing | dict.fromkeys(["measured_rate_interval", *PER_DECADE])
    (rate, low, high), steps = measured.decay, history["step"]
    first, last = np.searchsorted(steps, measured.steps)
    if last == len(steps):  # The probe's steps lie past the run's end, so use the costs of the run's later half.
        first, last = (len(steps) - 1) // 2, len(steps) - 1
    per_step = {
        column: (history[column][last] - history[column][first]) / (steps[last] - steps[first])
        for column in PER_DECADE.values()
    }
    found = {"measured_rate_interval": [low, high], "fitted_steps": list(measured.steps)}
    return entries({"measured_rate": Figure(rate, measured.label)}) | found | costs_per_decade(rate, per_step)


def _gap_exponent(
    problem: Problem, mean: Floats, predicted: Figure, probe: Probe | str, probed: Measurement | str
) -> tuple[Figure, bool]:
    """From the theory where that is exact, and otherwise from a second probe. Also says whether it is in doubt."""
    is_exact = predicted.value is not None and predicted.remark is None
    if is_exact and (exponent := affordable_exponent(problem, mean, predicted)).value is not None:
        return exponent, False
    if isinstance(probe, Probe) and isinstance(probed, Measurement):
        halved = probe.rate(halve_weights=True)
        if isinstance(halved, Measurement):
            value = float(np.log2(probed.decay.rate / halved.decay.rate))
            # A slower mode may be hidden from either probe, unless the theory finds the same rate.
            confirmed = predicted.value is not None and abs(predicted.value / probed.decay.rate - 1) < AGREEMENT
            doubtful = not confirmed and (probed.decay.low == 0 or halved.decay.low == 0)
            return Figure(value, "a rough estimate" if doubtful else "an estimate"), doubtful
        return Figure(None, f"with halved weights, {halved}"), False
    if predicted.value is not None:
        return affordable_exponent(problem, mean, predicted), True
    return Figure(None, str(probed)), False
