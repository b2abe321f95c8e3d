"""The eigenpairs of a weighted Laplacian that a design depends on. The constant vector is left out."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import Edges
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import laplacian
from distlangevin.graphs.eigensolver import PATIENT, Operator, start_vector, worth_factorising
from distlangevin.graphs.graph import Static
from distlangevin.graphs.spectrum import spectrum

Pairs = tuple[Floats, Floats]  # eigenvalues, and their vectors in columns

DENSE_NODES = 400
SPARSE_MODES = 12
ACCURACIES = 1e-7, 1e-4, 1e-2, 1.0  # a crowd of nearly equal eigenvalues cannot be told apart at the first
RESTARTS = 30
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

    def __call__(self, weights: Floats) -> Pairs:
        if self.complete:
            return self._all(weights)
        adjacency = self.edges.adjacency(weights)
        if self._factorise is None:
            self._factorise = worth_factorising(adjacency, PATIENT)
        matrix = laplacian(adjacency)
        found = None if self._factorise else self._lowest_by_lanczos(matrix)
        if found is None:
            self._factorise = True  # this is no expander, so its factors are likely sparse
            found = self._lowest_by_inversion(matrix)
        values, vectors = found
        vectors = vectors - vectors.mean(axis=0)  # a bound needs just this of them, however rough they are
        return values, vectors / np.linalg.norm(vectors, axis=0)

    def lambda2(self, weights: Floats) -> float:
        """For a figure that is reported, and so must hold in a crowded spectrum too."""
        found = spectrum(Static(self.edges.adjacency(weights)), patient=True).lambda2
        return float(self(weights)[0][0]) if found is None else found

    def _all(self, weights: Floats) -> Pairs:
        matrix = self.edges.dense_laplacian(weights)
        lift = 2 * abs(matrix).sum(axis=1).max() or 1.0  # puts the constant vector last
        values, vectors = np.linalg.eigh(matrix + lift / self.edges.nodes)
        return values[:-1], vectors[:, :-1]

    def _highest(self, apply: Operator, accuracies: Sequence[float], basis: int) -> Pairs | None:
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

        operator = LinearOperator((self.edges.nodes,) * 2, apply, dtype=float)
        for tol in accuracies:
            with suppress(ArpackError):
                values, vectors = eigsh(
                    operator, SPARSE_MODES, v0=self._guess, ncv=basis, tol=tol, maxiter=RESTARTS, rng=0
                )
                return values[::-1], vectors[:, ::-1]
        return None

    def _lowest_by_lanczos(self, matrix: csr_array) -> Pairs | None:
        ceiling = 2 * matrix.diagonal().max()
        small = self.edges.nodes <= ALWAYS_FACTORABLE_NODES
        accuracies, basis = (ACCURACIES[:1], 48) if small else (ACCURACIES[:2], 96)
        found = self._highest(lambda v: ceiling * (v - v.mean()) - matrix @ v, accuracies, basis)
        return found and (ceiling - found[0], found[1])

    def _lowest_by_inversion(self, matrix: csr_array) -> Pairs:
        from scipy.sparse.linalg import splu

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

        found = self._highest(invert, ACCURACIES, basis=25)
        if found is None:
            raise InputError('graph: its lowest modes did not converge. Use graph.weights = "metropolis".')
        return 1 / found[0] - shift[0], found[1]
