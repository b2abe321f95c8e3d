"""Krylov methods for the extreme eigenvalues of an operator. eigensolver.py chooses among them."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats

Operator = Callable[[Floats], Floats]
Ends = tuple[float | None, float | None]  # The lowest and the highest eigenvalue, where they were found.
Eigenpairs = tuple[Floats, Floats]  # Eigenvalues, and their vectors in columns.
Complexes = NDArray[np.complex128]
Extreme = Literal["modulus", "real part"]

TOLERANCE = 1e-11  # An estimate is final once its relative change between two checks is below this.
RELAXED_TOLERANCE = 3e-8
ARNOLDI_VALUES = 4
ARNOLDI_VECTORS = 40


def start_vector(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal(size)


def lanczos(apply: Operator, start: Floats, steps: float, relax_after: float, *, centred: bool, lowest: bool) -> Ends:
    """The ends of a symmetric operator's spectrum, with None for one that has not converged within `steps`.

    `centred` leaves out the constant vector, and `lowest` waits for the lowest eigenvalue as well as the highest.
    After `relax_after` steps, the relaxed tolerance is accepted. The ends converge without reorthogonalisation, so
    this keeps three vectors where ARPACK keeps dozens, and finds both ends in one pass.
    """
    from scipy.linalg import eigvalsh_tridiagonal
    from scipy.linalg.blas import daxpy

    vector = start - start.mean() if centred else start
    vector, previous = vector / np.linalg.norm(vector), np.zeros(len(start))
    diagonal, off_diagonal = [], [0.0]
    estimates, found = np.full(2, np.inf), np.full(2, np.nan)
    next_check, scale = 6, 0.0
    for step in range(1, int(steps) + 1):
        image = daxpy(previous, apply(vector), a=-off_diagonal[-1])
        diagonal.append(image @ vector)
        image = daxpy(vector, image, a=-diagonal[-1])
        if centred:
            image -= image.mean()
        length = float(np.sqrt(image @ image))
        scale = max(scale, abs(diagonal[-1]), length)
        exhausted = length <= 1e-14 * scale
        if exhausted or step == next_check:
            next_check += max(3, step // 8)
            latest = np.concatenate(
                [eigvalsh_tridiagonal(diagonal, off_diagonal[1:], "i", (k, k)) for k in (0, step - 1)]
            )
            tolerance = TOLERANCE if step < relax_after else RELAXED_TOLERANCE
            converged = exhausted | (abs(latest - estimates) <= tolerance * abs(latest) + 1e-15 * scale)
            found = np.where(converged, latest, found)
            estimates = latest
            has_lowest, has_highest = ~np.isnan(found)
            if has_highest and (has_lowest or not lowest):
                break
        off_diagonal.append(length)
        image *= 1 / length
        vector, previous = image, vector
    low, high = (None if np.isnan(end) else float(end) for end in found)
    return low, high


def largest_eigenpairs(
    apply: Operator, start: Floats, count: int, *, basis: int, restarts: int, tolerance: float
) -> Eigenpairs | None:
    """The largest eigenpairs of a positive operator, the largest first, or None if ARPACK does not converge."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    operator = LinearOperator((len(start), len(start)), apply, dtype=np.float64)
    try:
        values, vectors = eigsh(operator, count, v0=start, ncv=basis, maxiter=restarts, tol=tolerance, rng=0)
    except ArpackError:
        return None
    return values[::-1], vectors[:, ::-1]


def arnoldi(apply: Operator, size: int, largest: Extreme, restarts: int) -> Complexes | None:
    """A few eigenvalues of an asymmetric operator, or None if ARPACK does not converge."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    try:
        return eigs(
            LinearOperator((size, size), apply, dtype=np.float64),
            ARNOLDI_VALUES,
            which="LM" if largest == "modulus" else "LR",
            v0=start_vector(size),
            ncv=ARNOLDI_VECTORS,
            maxiter=restarts,
            tol=1e-10,
            return_eigenvectors=False,
            rng=0,
        )
    except ArpackError:
        return None
