"""Several of the lowest Laplacian eigenvalues of a large connected graph."""

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import laplacian, weighted_degrees
from distlangevin.graphs.eigensolver import PATIENT, Operator, product_work, pseudoinverse

TOLERANCE = 1e-8


def highest_pairs(apply: Operator, known: Floats, count: int, work: float) -> tuple[Floats, Floats]:
    """The highest eigenpairs of a positive operator, apart from the eigenvectors in the rows of `known`."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    def deflated(vector: Floats) -> Floats:
        image = apply(vector)
        return image - (known @ image) @ known

    size = known.shape[1]
    basis = min(size, 2 * count + 14)
    restarts = max(10, int(PATIENT.work / (basis * (work + 2 * basis * size))))
    operator = LinearOperator((size, size), deflated, dtype=np.float64)
    start = np.random.default_rng(len(known)).standard_normal(size)
    try:
        values, vectors = eigsh(operator, count, which="LA", v0=start, ncv=basis, maxiter=restarts, tol=TOLERANCE)
    except ArpackError:
        raise InputError("graph: its lowest eigenvalues did not converge. Ask for fewer.") from None
    return values, vectors.T


def lowest_sparse(adjacency: csr_array, count: int) -> Floats:
    """The lowest `count` on the vectors that sum to zero."""
    nodes, matrix = adjacency.shape[0], laplacian(adjacency)
    ceiling = 3 * weighted_degrees(abs(adjacency)).max()
    solve = pseudoinverse(adjacency, PATIENT)
    apply = solve or (lambda vector: ceiling * vector - matrix @ vector)

    # A Krylov method can miss repeats of an eigenvalue, so search again until nothing better turns up.
    known, values, wanted = np.full((1, nodes), nodes**-0.5), np.empty(0), count
    while True:
        found, vectors = highest_pairs(apply, known, wanted, product_work(matrix))
        if len(values) and found[0] <= values[0] * (1 + TOLERANCE):
            return 1 / values if solve else ceiling - values
        known, values, wanted = np.vstack([known, vectors]), np.sort([*values, *found])[-count:], 1
