"""A rule's step as a matrix, read off the rule's own formula by calling it on unit vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.dynamics.rule import Number, Numbers, Rule

LATE = 1 << 30  # a step by which coefficients have settled


def step_once(
    rule: Rule,
    state: Numbers,
    gradient: Callable[[Number], Number],
    couple: Callable[[Number], Number],
    z: Number,
    c: Numbers,
) -> Numbers:
    """One step in NumPy, in the engine's order. Coordinates run along the last axis."""
    g = gradient(state[rule.fields.index("x")])
    if rule.prepare is not None:
        state, g = rule.prepare(state, g, c), 0.0
    coupling = tuple(couple(field) for field in state[: len(rule.sent)])
    if matrices := rule.matrices():
        drift, diffusion = matrices
        g, coupling, z = (g + coupling[0]) @ drift.T, (0.0,), z if diffusion is None else z @ diffusion.T
    return rule.update(state, g, coupling, z, c)


def mode_matrices(rule: Rule, mu: Any, hessian: NDArray[Any], c: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """(F, Q) with state+ = F state + Q z, on an eigenvector of L with eigenvalue mu.

    `hessian` is (..., m, m): 1 x 1 for one of its eigenvalues, unless the rule mixes coordinates. `c` is
    (..., coefficients). Leading axes broadcast with mu's. The state is the rule's fields, end to end.
    """
    size, fields = hessian.shape[-1], len(rule.fields)
    *state, z = np.split(np.eye((fields + 1) * size), fields + 1, axis=1)
    mu, c = np.asarray(mu)[..., None, None], np.moveaxis(np.asarray(c), -1, 0)[..., None, None]
    images = step_once(rule, tuple(state), lambda x: x @ np.swapaxes(hessian, -1, -2), lambda x: mu * x, z, tuple(c))
    shape = np.broadcast_shapes(mu.shape, c.shape[1:], (*hessian.shape[:-2], *z.shape))
    matrix = np.swapaxes(np.concatenate([np.broadcast_to(image, shape) for image in images], -1), -1, -2)
    return matrix[..., :-size], matrix[..., -size:]
