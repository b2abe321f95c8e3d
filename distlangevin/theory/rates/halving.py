"""The same problem on a graph whose weights are all halved, which shows how much the rate owes to the graph."""

from dataclasses import replace

from distlangevin.dynamics.admm import Admm
from distlangevin.problem.problem import Problem

WEIGHTS_UNUSED = "the rule does not use the graph's weights"


def ignores_weights(problem: Problem) -> bool:
    """Whether halving the weights leaves the rule as it is. ADMM's penalty and push shares count as weights."""
    return problem.trace.weights == {"unit"} and not isinstance(problem.config.dynamics, Admm)


def halved(problem: Problem) -> Problem:
    """Every resolved key is held fixed. Push rules do not use the weights, so the caller must halve their shares."""
    config, figures = problem.config, problem.spectrum
    if isinstance(rule := config.dynamics, Admm):  # its penalty is the weight of every edge
        config = replace(config, dynamics=rule.model_copy(update={"penalty": float(rule.penalty) / 2}))
    low, high = (None if end is None else end / 2 for end in (figures.lambda2, figures.lambda_max))
    figures = replace(figures, lambda2=low, lambda_max=high, slem=None)
    result = replace(problem, config=config, graph=problem.graph.scaled(0.5), spectrum=figures)
    # Filling in the cached property keeps Chebyshev gossip tuned to the original spectrum.
    vars(result)["context"] = problem.context
    return result
