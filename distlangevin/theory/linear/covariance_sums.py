"""What one large covariance adds to the statistics at each record.

Propagating the covariance would cost n^3 operations a record. Diagonalising the transition once makes that n^2.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.theory.linear.evolution import Evolution, Law
from distlangevin.theory.linear.expectations import Expectations

WORST_CONDITION = 1e4  # of the eigenvectors: rounding grows by its square at worst
RECORDS = 64  # at a time, for a matrix product
SUBNORMAL = 1e-140  # Products of smaller powers would be subnormal floats, which are slow.


def covariance_sums(
    evolution: Evolution, expect: Expectations, first: Law, every: int, steps: int
) -> Iterator[Floats] | None:
    """For one block, the covariance's part of `expect` at each record after step 0. None if this method fails."""
    if (leap := evolution.steady_leap(every, steps)) is None or (diagonal := _diagonalised(leap.matrix[0])) is None:
        return None
    factors, basis, inverse = diagonal
    covariance = evolution.advance(first, 0, every).covariance  # a rule's first step may be special
    assert covariance is not None
    forms = expect.forms.reshape(-1, evolution.blocks.size, evolution.blocks.size)
    start, noise = (inverse @ each[0] @ inverse.T for each in (covariance, leap.noise))
    return _entry_by_entry(factors, basis[expect.part].T @ forms @ basis[expect.part], start, noise)


def _diagonalised(matrix: Floats) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The eigenvalues, the eigenvectors and their inverse, unless those are nearly dependent."""
    if np.abs(matrix - matrix.T).max() <= 1e-15 * np.abs(matrix).max():
        factors, basis = np.linalg.eigh(matrix)
        return factors, basis, basis.T
    values, vectors = np.linalg.eig(matrix)
    return (values, vectors, np.linalg.inv(vectors)) if np.linalg.cond(vectors) < WORST_CONDITION else None


def _entry_by_entry(factors: Floats, forms: Floats, start: Floats, noise: Floats) -> Iterator[Floats]:
    """In the eigenbasis, a leap multiplies entry (a, b) by factors[a] factors[b], and adds the noise."""

    def traces(covariance: Floats, powers: Floats) -> Floats:
        return np.transpose([(powers @ (form * covariance) * powers).sum(axis=1).real for form in forms])

    added = np.zeros((1, len(forms)))
    for first in count(0, RECORDS):
        powers = factors ** np.arange(first, first + RECORDS)[:, None]
        powers[np.abs(powers) < SUBNORMAL] = 0
        added = np.cumsum([added[-1], *traces(noise, powers)], axis=0)
        yield from added[:-1] + traces(start, powers)
