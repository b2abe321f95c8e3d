"""Identifying a user's objective by what it returns.

A function's name or source does not identify it, as it may close over data, import a module or read a file.
"""

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.problem.problem import Problem

Fingerprint = dict[str, list[float]]  # for "values" and "gradients", a few sums of what was returned

PROBED_NUMBERS = 1_000_000
DISTANCES = 0.0, 0.01, 1.0  # from the start. The short one serves functions with a narrow domain.
GROUPS = 32
TOLERANCE = 1e-6  # single precision rounds differently on another processor


def fingerprint(problem: Problem) -> Fingerprint:
    """Empty for a built-in objective, which its keys and files identify."""
    section, nodes, dim = problem.config.objective, problem.graph.nodes, problem.objective.dim
    if getattr(section, "kind", None) != "python":
        return {}
    ids = np.linspace(0, nodes - 1, min(nodes, 1 + PROBED_NUMBERS // dim)).astype(int)
    objective, start = problem.objective.shard(ids), problem.positions(ids)
    # A formula, unlike a random generator, gives the same points with every version of NumPy.
    direction = np.sin(np.arange(1.0, start.size + 1)).reshape(start.shape)
    functions = {"values": objective.values}
    if getattr(section, "check", True):  # an unchecked gradient may draw noise, and calling it would change the run
        functions["gradients"] = objective.gradients
    found = {}
    for name, function in functions.items():
        sums = []
        for distance in (*DISTANCES, 0.0):
            try:
                with np.errstate(all="ignore"):
                    sums.append(_group_sums(function(start + distance * direction)))
            except Exception:  # the point may lie outside the function's domain
                sums.append(_group_sums(np.zeros(len(ids))))
        if np.array_equal(sums[0], sums[-1]):  # a function that answers at random identifies nothing
            found[name] = np.concatenate(sums[:-1]).tolist()
    return found


def _group_sums(returned: Floats) -> Floats:
    """Positive and negative parts are summed apart, so that no cancellation magnifies rounding errors."""
    numbers = np.nan_to_num(returned.ravel(), nan=0.0, posinf=0.0, neginf=0.0)
    places = np.arange(len(numbers))
    weights = 2 + np.cos(places)
    return np.bincount(2 * (places % GROUPS) + (numbers < 0), weights * np.abs(numbers), 2 * GROUPS).astype(float)


def same_fingerprint(old: Fingerprint, new: Fingerprint) -> bool:
    for name in old.keys() & new.keys():
        before, now = (np.reshape(sums[name], (len(DISTANCES), -1)) for sums in (old, new))
        if not np.allclose(before, now, rtol=TOLERANCE, atol=1e-3 * TOLERANCE * before.max(axis=1, keepdims=True)):
            return False
    return True
