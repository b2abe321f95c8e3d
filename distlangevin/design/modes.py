"""The eigenpairs of a weighted Laplacian that a design depends on. The constant vector is left out."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import EdgeList
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import laplacian
from distlangevin.graphs.eigensolver import PATIENT, SpectralTransform, reflection, shifted_inverse, worth_factorising
from distlangevin.graphs.graph import Static
from distlangevin.graphs.krylov import Eigenpairs, start_vector
from distlangevin.graphs.spectrum import spectrum

DENSE_NODES = 400
SPARSE_MODES = 12
TOLERANCES = 1e-7, 1e-4, 1e-2, 1.0  # They are tried in turn, since a cluster of eigenvalues defeats the tight ones.
RESTARTS = 30
ALWAYS_FACTORABLE_NODES = 10_000


class ModeSolver(Protocol):
    """Called with the edges' weights, it gives increasing eigenvalues, and their vectors along a last axis."""

    complete: bool  # False if it gives only the lowest few

    def __call__(self, weights: Floats) -> Eigenpairs: ...


class LaplacianModes:
    """Called with the edges' weights, it gives increasing eigenvalues and their vectors.

    A small graph gives all of them. A large one gives the lowest few, and must be connected, with positive weights.
    """

    def __init__(self, edges: EdgeList, dense_nodes: int = DENSE_NODES) -> None:
        self.edges = edges
        self.complete = edges.nodes <= dense_nodes
        self._start = start_vector(edges.nodes)
        self._factorise: bool | None = None

    def __call__(self, weights: Floats) -> Eigenpairs:
        if self.complete:
            return self._all(weights)
        adjacency = self.edges.adjacency(weights)
        if self._factorise is None:
            self._factorise = worth_factorising(adjacency, PATIENT)
        matrix = laplacian(adjacency)
        found = None if self._factorise else self._lowest_without_factors(matrix)
        if found is None:
            self._factorise = True  # Lanczos is quick on an expander. Any other graph is likely to have sparse factors.
            found = self._lowest(shifted_inverse(matrix), TOLERANCES, basis=25)
        if found is None:
            raise InputError('graph: its lowest modes did not converge. Use graph.weights = "metropolis".')
        values, vectors = found
        # The dual bound holds for any unit vectors that sum to zero, even if they are poor eigenvectors.
        vectors = vectors - vectors.mean(axis=0)
        return values, vectors / np.linalg.norm(vectors, axis=0)

    def lambda2(self, weights: Floats) -> float:
        """lambda2 to the accuracy that a reported figure needs, even where the lowest eigenvalues are clustered."""
        found = spectrum(Static(self.edges.adjacency(weights)), patient=True).lambda2
        return self.rough_lambda2(weights) if found is None else found

    def rough_lambda2(self, weights: Floats) -> float:
        values, _ = self(weights)
        return float(values[0])

    def _all(self, weights: Floats) -> Eigenpairs:
        matrix = self.edges.dense_laplacian(weights)
        # Adding a constant to every entry raises the constant vector's eigenvalue above all the others.
        shift = 2 * abs(matrix).sum(axis=1).max() or 1.0
        values, vectors = np.linalg.eigh(matrix + shift / self.edges.nodes)
        return values[:-1], vectors[:, :-1]

    def _lowest_without_factors(self, matrix: csr_array) -> Eigenpairs | None:
        transform = reflection(matrix, ceiling=2 * matrix.diagonal().max())
        if self.edges.nodes <= ALWAYS_FACTORABLE_NODES:
            return self._lowest(transform, TOLERANCES[:1], basis=48)
        return self._lowest(transform, TOLERANCES[:2], basis=96)

    def _lowest(self, transform: SpectralTransform, tolerances: Sequence[float], basis: int) -> Eigenpairs | None:
        for tolerance in tolerances:
            found = transform.lowest_pairs(
                self._start, SPARSE_MODES, basis=basis, restarts=RESTARTS, tolerance=tolerance
            )
            if found is not None:
                return found
        return None
