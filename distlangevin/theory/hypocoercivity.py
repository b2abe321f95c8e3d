"""Decay of dx/dt = -Mx when M is not symmetric.

Write M = S + A, symmetric and antisymmetric. Even where S is only semidefinite, so that some directions feel
no damping, A can turn them into directions that do.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distlangevin.arrays import Floats
from distlangevin.errors import InputError

TOLERANCE = 1e-9  # of a matrix's norm
DOUBLINGS, POINTS_PER_DOUBLING, REFINED_PEAKS = 60, 64, 4


class Kawashima(NamedTuple):
    """If the condition fails, `direction` is a unit v with S v = 0 and A v = i `frequency` v: it never decays."""

    holds: bool
    direction: NDArray[np.complex128] | None = None
    frequency: float | None = None

    def __bool__(self) -> bool:
        return self.holds


class Friction(NamedTuple):
    friction: float
    rate: float


class Overshoot(NamedTuple):
    factor: float
    time: float


def alpha(matrix: ArrayLike) -> float:
    """The rate of decay: the least real part of M's eigenvalues."""
    return float(np.linalg.eigvals(_square(matrix, "M")).real.min())


def kawashima(matrix: ArrayLike, tolerance: float = TOLERANCE) -> Kawashima:
    """Whether no eigenvector of A lies in the kernel of S. For S >= 0, that is whether alpha > 0.

    Each eigenspace is searched whole, since with a repeated eigenvalue the offender may be any combination.
    """
    m = _square(matrix, "M")
    symmetric, slack = (m + m.T) / 2, tolerance * np.linalg.norm(m, 2)
    if np.linalg.eigvalsh(symmetric)[0] < -slack:
        raise InputError(
            "Kawashima's condition needs M + M' to be positive semidefinite. Change coordinates first, "
            "as `heavy_ball` does, or use `alpha`."
        )
    frequencies, vectors = np.linalg.eigh(-0.5j * (m - m.T))
    # Rounding mixes the eigenvectors of close eigenvalues, so those are searched together.
    reach = np.sqrt(tolerance) * np.linalg.norm(m, 2)
    for frequency in frequencies[np.append(True, np.diff(frequencies) > slack / len(m))]:
        near = np.abs(frequencies - frequency) <= reach
        residuals = np.vstack([np.diag(frequencies[near] - frequency), symmetric @ vectors[:, near]])
        _, singular, rows = np.linalg.svd(residuals, full_matrices=False)
        if singular[-1] <= slack:
            direction = vectors[:, near] @ rows[-1].conj()
            lead = direction[np.abs(direction).argmax()]
            return Kawashima(False, direction * abs(lead) / lead, float(frequency))
    return Kawashima(True)


def descent_ascent(q: ArrayLike, p: ArrayLike, r: ArrayLike) -> Floats:
    """M for descent in x and ascent in y on x'Qx/2 + x'Py - y'Ry/2."""
    q, p, r = _semidefinite(q, "Q"), _finite(p, "P"), _semidefinite(r, "R")
    if p.shape != (len(q), len(r)):
        raise InputError(f"P must have the shape {(len(q), len(r))}, to fit Q and R, but has {p.shape}.")
    return np.block([[q, p], [-p.T, r]])


def descent_ascent_bound(q: ArrayLike, p: ArrayLike, r: ArrayLike) -> float:
    """alpha >= min(lambda_min(R) / 2, lambda_min(PP') / lambda_max(R)), for Q >= 0.

    It is 0, and so says nothing, unless R is definite and P has full row rank.
    """
    descent_ascent(q, p, r)  # This checks the shapes and the signs.
    cross, damping = _finite(p, "P"), np.linalg.eigvalsh(_square(r, "R"))
    if damping[0] <= TOLERANCE * damping[-1] or np.linalg.matrix_rank(cross) < len(cross):
        return 0.0
    return float(min(damping[0] / 2, np.linalg.svdvals(cross)[-1] ** 2 / damping[-1]))


def heavy_ball(hessian: ArrayLike, friction: float) -> Floats:
    """M for x'' + friction x' + Hx = 0, in the coordinates (sqrt(H) x, x'), where S is semidefinite."""
    curvatures, basis = np.linalg.eigh(_semidefinite(hessian, "H"))
    root = basis * np.sqrt(curvatures.clip(0)) @ basis.T
    return np.block([[np.zeros_like(root), -root], [root, friction * np.eye(len(root))]])


def best_friction(hessian: ArrayLike) -> Friction:
    """Critical damping, 2 sqrt(beta) for the least curvature beta, and its rate sqrt(beta)."""
    curvatures = np.linalg.eigvalsh(_semidefinite(hessian, "H"))
    if curvatures[0] <= 1e-14 * curvatures[-1]:
        raise InputError("H must be positive definite: no friction makes a flat direction decay.")
    rate = float(np.sqrt(curvatures[0]))
    return Friction(2 * rate, rate)


def overshoot(matrix: ArrayLike, rate: float = 0.0) -> Overshoot:
    """The least C with |exp(-Mt)| <= C exp(-rate t) at all times, and the time at which it is met.

    `rate` must be below alpha. With rate = 0, C is how far a solution can grow before it decays.
    """
    from scipy.linalg import expm
    from scipy.optimize import minimize_scalar

    m = _square(matrix, "M")
    m = m - rate * np.eye(len(m))
    if np.linalg.eigvalsh(m + m.T)[0] >= 0:
        return Overshoot(1.0, 0.0)
    if alpha(m) <= 1e-14 * np.linalg.norm(m, 2):
        raise InputError(f"rate must be below alpha(M) = {alpha(matrix):.6g}, but it is {rate:g}.")

    def size(time: Any) -> Any:
        return np.linalg.norm(expm(-np.multiply.outer(time, m)), 2, axis=(-2, -1))

    # Once the norm is below 1, all that follows is a smaller copy of what came before.
    end, doublings = 1 / np.linalg.norm(m, 2), 0
    while size(end) > 1 and doublings < DOUBLINGS:
        end, doublings = 2 * end, doublings + 1
    count = POINTS_PER_DOUBLING * (doublings + 4)
    times = np.union1d(np.linspace(0, end, count), end * np.geomspace(0.5 ** (doublings + 4), 1, count))
    sizes = np.array([size(time) for time in times])
    peaks = np.flatnonzero(np.append(True, sizes[1:] >= sizes[:-1]) & np.append(sizes[:-1] >= sizes[1:], True))
    found = []
    for k in peaks[np.argsort(-sizes[peaks])[:REFINED_PEAKS]]:
        around = times[max(k - 1, 0)], times[min(k + 1, len(times) - 1)]
        top = minimize_scalar(lambda t: -size(t), bounds=around, options={"xatol": 1e-9 * around[1]})
        found += [Overshoot(float(-top.fun), float(top.x)), Overshoot(float(sizes[k]), float(times[k]))]
    return max(found)


def _finite(matrix: ArrayLike, name: str) -> Floats:
    try:
        array = np.atleast_2d(np.asarray_chkfinite(matrix)).astype(float, casting="same_kind")
    except TypeError, ValueError:
        raise InputError(f"{name} must be a matrix of finite real numbers.") from None
    return array


def _square(matrix: ArrayLike, name: str) -> Floats:
    array = _finite(matrix, name)
    if array.shape != (len(array), len(array)) or not array.size:
        raise InputError(f"{name} must be a square matrix, but has the shape {array.shape}.")
    return array


def _semidefinite(matrix: ArrayLike, name: str) -> Floats:
    array = _square(matrix, name)
    slack = TOLERANCE * np.abs(array).max()
    if np.abs(array - array.T).max() > slack or np.linalg.eigvalsh(array)[0] < -slack:
        raise InputError(f"{name} must be symmetric and positive semidefinite.")
    return array
