"""Numerical eigenvalues of Laplacians: this module chooses between dense algebra, factorisation and Krylov methods.

Effort is counted in operations and never by the clock, so the same graph always gives the same answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array, diags_array, sparray

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import (
    component_labels,
    degree_bound,
    from_arcs,
    laplacian,
    union,
    weighted_degrees,
)
from distlangevin.graphs.krylov import (
    ARNOLDI_VECTORS,
    Complexes,
    Eigenpairs,
    Ends,
    Extreme,
    Operator,
    arnoldi,
    lanczos,
    largest_eigenpairs,
    start_vector,
)
from distlangevin.graphs.partition import metis

if TYPE_CHECKING:
    from scipy.sparse.linalg import SuperLU

DENSE_NODES = 300
ROUNDING = 1e-14
RELAX_AFTER_WORK = 6e8
FEWEST_USEFUL_STEPS = 200
INVERSE_STEPS = 60
LOWEST_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Effort:
    """The limits within which a solver must find its answer."""

    work: float  # The number of array entries visited, at under a nanosecond each.
    factor_entries: int  # The number of entries in the largest matrix that may be factorised.
    factor_band: float  # The largest product of such a matrix's size and the size of its separators.

    def halved(self) -> Effort:
        return Effort(self.work / 2, self.factor_entries // 2, self.factor_band / 2)


QUICK = Effort(work=1.6e9, factor_entries=520_000, factor_band=3.3e7)
PATIENT = Effort(work=1e11, factor_entries=20_000_000, factor_band=1e10)


def product_work(matrix: csr_array) -> float:
    """The cost of a Lanczos step, with Python's overhead."""
    return matrix.nnz + 3 * matrix.shape[0] + 15_000


def dense_laplacian(adjacency: csr_array) -> Floats:
    weights = adjacency.toarray()
    return np.diag(weights.sum(axis=1)) - weights


def breadth_first_levels(adjacency: csr_array) -> Integers:
    """Each node's distance from a peripheral node, or 0 if it is in another component."""
    from scipy.sparse.csgraph import breadth_first_order, dijkstra

    peripheral = breadth_first_order(adjacency, 0, return_predecessors=False)[-1]
    distances = dijkstra(abs(adjacency), indices=peripheral, unweighted=True)
    return np.nan_to_num(distances, posinf=0).astype(np.int64)


def alternating_start(adjacency: csr_array) -> Floats:
    """A start vector whose sign alternates, as the top mode of a bipartite mesh does.

    There L's highest eigenvalues crowd together, and a purely random start can hold so little of the top mode that
    the search stalls on the next one.
    """
    return start_vector(adjacency.shape[0]) + (-1.0) ** breadth_first_levels(adjacency)


def worth_factorising(adjacency: csr_array, effort: Effort) -> bool:
    """Whether a connected graph is like a flat mesh or a tree, whose small separators keep its factors sparse."""
    nodes = adjacency.shape[0]
    if adjacency.nnz + nodes > effort.factor_entries:
        return False
    cycles = adjacency.nnz // 2 - nodes + 1
    separator = min(cycles, int(np.bincount(breadth_first_levels(adjacency)).max()))
    small = max(DENSE_NODES, 3 * nodes**0.5)
    if small < separator < 4 * small:  # The levels of an irregular mesh are wider than its best cut.
        halves = metis(adjacency, 2)
        separator = np.count_nonzero((abs(adjacency) @ halves)[halves == 0])
    return separator <= small and separator * nodes <= effort.factor_band


def factorise(matrix: sparray) -> SuperLU:
    """The sparse factors of a symmetric matrix, without pivoting."""
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


@dataclass(frozen=True)
class SpectralTransform:
    """A positive operator whose largest eigenvalues belong to L's lowest modes, apart from the constant one."""

    apply: Operator
    invert: Callable[[Floats], Floats]  # It turns the operator's eigenvalues into L's.

    def lowest_pairs(
        self, start: Floats, count: int, *, basis: int, restarts: int, tolerance: float
    ) -> Eigenpairs | None:
        """L's lowest eigenpairs in increasing order, or None if they do not converge."""
        found = largest_eigenpairs(self.apply, start, count, basis=basis, restarts=restarts, tolerance=tolerance)
        if found is None:
            return None
        values, vectors = found
        return self.invert(values), vectors

    def deflated(self, known: Floats) -> SpectralTransform:
        """The transform without the modes whose eigenvectors are the rows of `known`."""

        def apply(vector: Floats) -> Floats:
            image = self.apply(vector)
            return image - (known @ image) @ known

        return replace(self, apply=apply)


def reflection(matrix: csr_array, ceiling: float) -> SpectralTransform:
    """ceiling - L, where `matrix` is L and `ceiling` is at least lambda_max."""
    return SpectralTransform(
        lambda vector: ceiling * (vector - vector.mean()) - matrix @ vector, lambda values: ceiling - values
    )


def shifted_inverse(matrix: csr_array) -> SpectralTransform:
    """The inverse of L plus a tiny shift, which exists even where weights of 0 disconnect the graph."""
    shift = 1e-10 * matrix.diagonal().mean()
    factors = factorise(matrix + diags_array(np.full(matrix.shape[0], shift)))

    def solve(vector: Floats) -> Floats:
        solution = factors.solve(vector - vector.mean())
        return solution - solution.mean()

    return SpectralTransform(solve, lambda values: 1 / values - shift)


def pseudoinverse(adjacency: csr_array, effort: Effort) -> SpectralTransform | None:
    """L^+ for a connected graph, or None if L is indefinite or too costly to factorise."""
    if not worth_factorising(adjacency, effort):
        return None
    try:
        # Holding node 0 at zero removes the null space. The transpose is the same matrix, stored by columns.
        factors = factorise(laplacian(adjacency)[1:, 1:].T)
    except RuntimeError:  # Negative weights have made the matrix singular.
        return None
    if adjacency.data.min() < 0 and factors.U.diagonal().min() <= 0:
        return None

    def solve(vector: Floats) -> Floats:
        solution = np.append(0.0, factors.solve(vector[1:] - vector.mean()))
        return solution - solution.mean()

    return SpectralTransform(solve, np.reciprocal)


def symmetric_ends(matrix: csr_array, start: Floats, effort: Effort, *, centred: bool, lowest: bool) -> Ends:
    work = product_work(matrix)
    return lanczos(matrix.dot, start, effort.work / work, RELAX_AFTER_WORK / work, centred=centred, lowest=lowest)


def lambda2_by_factorising(adjacency: csr_array, effort: Effort) -> float | None:
    if (inverse := pseudoinverse(adjacency, effort)) is None:
        return None
    steps = INVERSE_STEPS if effort.work <= QUICK.work else 10 * INVERSE_STEPS
    start = start_vector(adjacency.shape[0])
    _, highest = lanczos(inverse.apply, start, steps, INVERSE_STEPS / 3, centred=True, lowest=False)
    return None if highest is None else 1 / highest


def laplacian_ends(adjacency: csr_array, effort: Effort, *, connected: bool) -> Ends:
    """lambda2 and lambda_max of an undirected graph: the ends of L's spectrum on the vectors that sum to zero."""
    nodes = adjacency.shape[0]
    if nodes <= DENSE_NODES:
        values = np.linalg.eigvalsh(dense_laplacian(adjacency))
        if nodes > 1:
            values = np.delete(values, abs(values).argmin())
        return (float(values[0]) if connected else 0.0), float(values[-1])
    lambda2 = lambda2_by_factorising(adjacency, effort) if connected else 0.0
    if FEWEST_USEFUL_STEPS * product_work(adjacency) > effort.work:
        return lambda2, None
    matrix, start = laplacian(adjacency), alternating_start(adjacency)
    if lambda2 is None:
        return symmetric_ends(matrix, start, effort, centred=True, lowest=True)
    _, lambda_max = symmetric_ends(matrix, start, effort, centred=False, lowest=False)
    return lambda2, lambda_max


def adjacency_ends(adjacency: csr_array, effort: Effort) -> Ends:
    """The lowest and the highest eigenvalue of a symmetric adjacency."""
    if adjacency.shape[0] <= DENSE_NODES:
        values = np.linalg.eigvalsh(adjacency.toarray())
        return float(values[0]), float(values[-1])
    start = alternating_start(adjacency) + 1  # The top mode of A has one sign throughout.
    return symmetric_ends(adjacency, start, effort, centred=False, lowest=True)


def lowest_nonzero(adjacency: csr_array, count: int) -> Floats:
    """The `count` lowest eigenvalues of a large connected graph, with their repeats and without the constant mode."""
    nodes, matrix = adjacency.shape[0], laplacian(adjacency)
    transform = pseudoinverse(adjacency, PATIENT) or reflection(matrix, 3 * weighted_degrees(abs(adjacency)).max())

    # A Krylov method can miss repeats of an eigenvalue, so the search goes on until it finds nothing lower.
    known, lowest, wanted = np.full((1, nodes), nodes**-0.5), np.empty(0), count
    while True:
        basis = min(nodes, 2 * wanted + 14)
        restarts = max(10, int(PATIENT.work / (basis * (product_work(matrix) + 2 * basis * nodes))))
        start = np.random.default_rng(len(known)).standard_normal(nodes)
        found = transform.deflated(known).lowest_pairs(
            start, wanted, basis=basis, restarts=restarts, tolerance=LOWEST_TOLERANCE
        )
        if found is None:
            raise InputError("graph: its lowest eigenvalues did not converge. Ask for fewer.")
        values, vectors = found
        if len(lowest) and values[0] >= lowest[-1] - LOWEST_TOLERANCE * abs(lowest[-1]):
            return lowest
        known, lowest, wanted = np.vstack([known, vectors.T]), np.sort([*lowest, *values])[:count], 1


def extreme_eigenvalues(apply: Operator, size: int, largest: Extreme, work: float, effort: Effort) -> Complexes | None:
    """Some eigenvalues of an asymmetric operator, among them the one with the largest modulus or real part.

    `apply` takes a vector, or a matrix with vectors in its columns. `work` is its cost for one vector.
    """
    if size > DENSE_NODES:
        if abs(apply(start_vector(size))).max() < ROUNDING:  # ARPACK breaks down on the zero operator.
            return np.zeros(1, np.complex128)
        restarts = int(effort.work / (ARNOLDI_VECTORS * (work + 2 * ARNOLDI_VECTORS * size + 50_000)))
        dense_is_affordable = size**3 <= effort.work
        if dense_is_affordable:
            restarts = min(restarts, size // 4)  # More restarts would cost as much as the dense solver.
        if restarts and (values := arnoldi(apply, size, largest, restarts)) is not None:
            return values
        if not dense_is_affordable:
            return None
    return np.linalg.eigvals(apply(np.eye(size))).astype(np.complex128)


def block_laplacians(adjacencies: Sequence[csr_array]) -> tuple[list[csr_array], Integers | slice]:
    """The Laplacians without their entries between strong components, and one component that hears from no other.

    Those entries change no eigenvalue of a Laplacian or of a product of them, since all are block triangular. They
    do create Jordan blocks, on which rounding errors move the computed eigenvalues far from the true ones.
    """
    laplacians = [laplacian(adjacency) for adjacency in adjacencies]
    arcs = union(adjacencies)
    labels = component_labels(arcs)
    if not labels.any():
        return laplacians, slice(None)

    def diagonal_blocks(matrix: csr_array) -> csr_array:
        entries = matrix.tocoo()
        inside = labels[entries.row] == labels[entries.col]
        return from_arcs(len(labels), entries.row[inside], entries.col[inside], entries.data[inside])

    receivers, senders = labels[np.array(arcs.nonzero())]
    sources = np.setdiff1d(labels, receivers[receivers != senders])
    return [diagonal_blocks(matrix) for matrix in laplacians], np.flatnonzero(labels == sources[0])


def disagreement_operator(laplacians: Sequence[csr_array], source: Integers | slice) -> Operator:
    """The product of I - L over `block_laplacians`, with the constant mode's eigenvalue moved from 1 to 0."""

    def apply(states: Floats) -> Floats:
        for matrix in laplacians:
            states = states - matrix @ states
        # This is Wielandt's deflation. It leaves the other eigenvalues as they are, even if the mean is not kept.
        states[source] -= states[source].mean(axis=0)
        return states

    return apply


def directed_ends(adjacency: csr_array, effort: Effort) -> Ends:
    """The least and the greatest real part of a directed graph's eigenvalues, apart from the constant mode's."""
    ceiling = degree_bound(adjacency)
    [matrix], source = block_laplacians([adjacency / ceiling])
    low, high = (
        extreme_eigenvalues(operator, adjacency.shape[0], "real part", product_work(matrix), effort.halved())
        for operator in (disagreement_operator([matrix], source), matrix.dot)
    )
    return (
        None if low is None else ceiling * float(1 - low.real.max()),
        None if high is None else ceiling * float(high.real.max()),
    )
