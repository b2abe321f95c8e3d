"""The gap exponent, which compares the rate with that on a graph whose weights are all halved."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from distlangevin.dynamics.admm import Admm
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import Figure

WEIGHTS_UNUSED = "the rule does not use the graph's weights"


def ignores_weights(problem: Problem) -> bool:
    """Whether halving the weights leaves the rule as it is. ADMM's penalty and push shares count as weights."""
    return problem.trace.weights == {"unit"} and not isinstance(problem.config.dynamics, Admm)


def halved(problem: Problem) -> Problem:
    """The problem with halved weights, and with every resolved key held fixed.

    Push rules do not use the weights, so the caller must halve their shares.
    """
    config, spectrum = problem.config, problem.spectrum
    if isinstance(rule := config.dynamics, Admm):  # its penalty is the weight of every edge
        config = replace(config, dynamics=rule.model_copy(update={"penalty": float(rule.penalty) / 2}))
    low, high = (None if end is None else end / 2 for end in (spectrum.lambda2, spectrum.lambda_max))
    spectrum = replace(spectrum, lambda2=low, lambda_max=high, slem=None)
    result = replace(problem, config=config, graph=problem.graph.scaled(0.5), spectrum=spectrum)
    # Filling in the cached property keeps Chebyshev gossip tuned to the original spectrum.
    vars(result)["context"] = problem.context
    return result


def gap_exponent(problem: Problem, rate: Figure, rate_of: Callable[[Problem], Figure]) -> Figure:
    """log2 of the factor by which the problem's `rate` falls when every weight is halved."""
    if rate.value is None:
        return rate
    if ignores_weights(problem) or "push" in problem.trace.weights:
        return Figure(None, WEIGHTS_UNUSED)
    slower = rate_of(halved(problem))
    if slower.value is None:
        return Figure(None, f"with halved weights, {slower.remark}")
    if min(rate.value, slower.value) < 0:
        return Figure(None, "disagreement grows, with these weights or with halved ones")
    return Figure(float(np.log2(rate.value / slower.value)), rate.remark)
