"""The eigenpairs of a weighted Laplacian that a design depends on. The constant vector is left out."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import Edges
from distlangevin.graphs.adjacency import laplacian
from distlangevin.graphs.eigensolver import PATIENT, start_vector, worth_factorising

DENSE_NODES = 400
SPARSE_MODES = 12
ACCURACY = 1e-7  # of the vectors; the values are good to about its square
QUICK_RESTARTS = 30
ALWAYS_FACTORABLE_NODES = 10_000


class Modes:
    """Called with weights, gives rising eigenvalues and their vectors: all of them, or the lowest few.

    The latter need positive weights on a connected graph.
    """

    def __init__(self, edges: Edges, dense_nodes: int = DENSE_NODES) -> None:
        self.edges = edges
        self.complete = edges.nodes <= dense_nodes
        self._guess = start_vector(edges.nodes)
        self._factorise: bool | None = None

    def __call__(self, weights: Floats) -> tuple[Floats, Floats]:
        if self.complete:
            return self._all(weights)
        from scipy.sparse.linalg import ArpackNoConvergence

        adjacency = self.edges.adjacency(weights)
        if self._factorise is None:
            self._factorise = worth_factorising(adjacency, PATIENT)
        if not self._factorise:
            try:
                return self._lowest_by_lanczos(laplacian(adjacency))
            except ArpackNoConvergence:  # so this is no expander, and its factors are likely sparse
                self._factorise = True
        return self._lowest_by_inversion(laplacian(adjacency))

    def _all(self, weights: Floats) -> tuple[Floats, Floats]:
        matrix = self.edges.dense_laplacian(weights)
        lift = 2 * abs(matrix).sum(axis=1).max() or 1.0  # puts the constant vector last
        values, vectors = np.linalg.eigh(matrix + lift / self.edges.nodes)
        return values[:-1], vectors[:, :-1]

    def _lowest_by_lanczos(self, matrix: csr_array) -> tuple[Floats, Floats]:
        from scipy.sparse.linalg import LinearOperator, eigsh

        ceiling = 2 * matrix.diagonal().max()
        flipped = LinearOperator(matrix.shape, lambda v: ceiling * (v - v.mean()) - matrix @ v, dtype=float)
        restarts = QUICK_RESTARTS * (1 if self.edges.nodes <= ALWAYS_FACTORABLE_NODES else 30)
        values, vectors = eigsh(flipped, SPARSE_MODES, v0=self._guess, ncv=48, tol=ACCURACY, maxiter=restarts)
        return ceiling - values[::-1], vectors[:, ::-1]

    def _lowest_by_inversion(self, matrix: csr_array) -> tuple[Floats, Floats]:
        from scipy.sparse.linalg import LinearOperator, eigsh, splu

        shift = np.full(self.edges.nodes, 1e-10 * matrix.diagonal().mean())
        factors = splu(
            (matrix + diags_array(shift)).tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

        def invert(vector: Floats) -> Floats:
            solved = factors.solve(vector - vector.mean())
            return solved - solved.mean()

        inverse = LinearOperator(matrix.shape, invert, dtype=float)
        values, vectors = eigsh(inverse, SPARSE_MODES, v0=self._guess, tol=ACCURACY)
        return 1 / values[::-1] - shift[0], vectors[:, ::-1]
