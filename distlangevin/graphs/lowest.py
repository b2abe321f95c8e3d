"""Several of the lowest Laplacian eigenvalues of a large connected graph."""

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import laplacian, weighted_degrees
from distlangevin.graphs.eigensolver import PATIENT, product_work, pseudoinverse, start_vector


def lowest_sparse(adjacency: csr_array, count: int) -> Floats:
    """The lowest `count` on the vectors that sum to zero."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    nodes, matrix = adjacency.shape[0], laplacian(adjacency)
    ceiling = 2 * weighted_degrees(abs(adjacency)).max()
    solve = pseudoinverse(adjacency, PATIENT)

    def flipped(vector: Floats) -> Floats:
        return ceiling * (vector - vector.mean()) - matrix @ vector

    basis = min(nodes, 2 * count + (10 if solve else 30))
    restarts = max(10, int(PATIENT.work / (basis * (product_work(matrix) + 2 * basis * nodes))))
    operator = LinearOperator(matrix.shape, solve or flipped, dtype=np.float64)
    try:
        values = eigsh(
            operator, count, which="LA", v0=start_vector(nodes), ncv=basis, maxiter=restarts, tol=1e-9
        )[0]
    except ArpackError:
        raise InputError(
            f"graph: its {count + 1} lowest eigenvalues did not converge. Ask for fewer."
        ) from None
    return 1 / values if solve else ceiling - values
