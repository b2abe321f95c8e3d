"""A few eigenvalues that outline the spectrum of a Laplacian, at a cost that grows no faster than its arcs."""

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Integers
from distlangevin.graphs.adjacency import laplacian, weighted_degrees
from distlangevin.graphs.closed_forms import circulant_eigenvalues
from distlangevin.graphs.krylov import Complexes

EXACT_NODES = 128
FEWEST_RITZ_VALUES, MOST_RITZ_VALUES, KRYLOV_NUMBERS = 12, 60, 5_000_000
BANDS = 4
ROUNDING = 1e-7  # a repeated eigenvalue of an asymmetric matrix is computed to about this share of the largest


def outline(adjacency: csr_array, gap: float | None = None) -> tuple[Complexes, bool]:
    """Some nonzero eigenvalues of L, by rising real part, and whether they are exact.

    `gap` is the least positive real part, if that is known.
    """
    values = circulant_eigenvalues(adjacency)
    if values is None and adjacency.shape[0] <= EXACT_NODES:
        values = np.linalg.eigvals(laplacian(adjacency).toarray()).astype(np.complex128)
    exact = values is not None
    if values is None:
        values = _ritz_values(adjacency, gap)
    values = values[outermost(values)]
    # Of each conjugate pair we give the upper one, so that the modes of two matrices on one graph turn the same way.
    return values.real + 1j * np.abs(values.imag), exact


def outermost(values: Complexes) -> Integers:
    """The places of the ends of a spectrum, and of the largest imaginary part in each band of real parts."""
    places = np.flatnonzero(values.real > 1e-13 * np.abs(values).max(initial=0))
    if not len(places):
        return places
    real, imaginary = values.real[places], np.abs(values.imag[places])
    low, high = real.min(), real.max()
    chosen = {real.argmin(), real.argmax()}
    if imaginary.max() > ROUNDING * high:
        edges = np.union1d(np.geomspace(low, high, BANDS + 1)[1:-1], np.linspace(low, high, BANDS + 1)[1:-1])
        bands = np.digitize(real, edges)
        chosen |= {np.where(bands == band, imaginary, -1).argmax() for band in np.unique(bands)}
    return places[sorted(chosen, key=lambda place: real[place])]


def _ritz_values(adjacency: csr_array, gap: float | None) -> Complexes:
    """Arnoldi's estimates, which find the rim of a spectrum first."""
    nodes, matrix = adjacency.shape[0], laplacian(adjacency)
    count = int(np.clip(KRYLOV_NUMBERS // nodes, FEWEST_RITZ_VALUES, MOST_RITZ_VALUES))
    basis, projected = np.zeros((count + 1, nodes)), np.zeros((count + 1, count))
    radius = float(np.abs(weighted_degrees(adjacency)).max())
    start = np.random.default_rng(0).standard_normal(nodes)
    start -= start.mean()
    basis[0] = start / np.linalg.norm(start)
    for k in range(count):
        image = matrix @ basis[k]
        image -= image.mean()  # this leaves out the eigenvalue 0 of the constant vector, and changes no other
        projected[: k + 1, k] = basis[: k + 1] @ image
        image -= projected[: k + 1, k] @ basis[: k + 1]
        projected[k + 1, k] = np.linalg.norm(image)
        if projected[k + 1, k] <= ROUNDING * radius:
            break
        basis[k + 1] = image / projected[k + 1, k]
    values = np.linalg.eigvals(projected[: k + 1, : k + 1]).astype(np.complex128)
    values = values[(np.abs(values - radius) <= radius * (1 + ROUNDING)) & (values.real > 0)]  # Gershgorin's disc
    if gap and len(values) and gap < values.real.min():
        # The slowest modes are found last. They lie on a parabola through 0, as those of a directed ring do.
        slowest = values[values.real.argmin()]
        values = np.append(values, gap + 1j * slowest.imag * np.sqrt(gap / slowest.real))
    return values
