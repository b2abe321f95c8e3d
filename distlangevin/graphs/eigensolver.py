"""The ends of the spectrum of a large sparse symmetric matrix.

Effort is counted in operations and never by the clock, so the same graph always gives the same answer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.adjacency import laplacian
from distlangevin.graphs.partition import metis

Operator = Callable[[Floats], Floats]
Ends = tuple[float | None, float | None]

DENSE_NODES = 300
SETTLED = 1e-11  # an estimate is final once it moves less than this, relatively, between two looks
CLOSE = 3e-8  # accepted instead once the work passes AMPLE_WORK
AMPLE_WORK = 6e8
FEWEST_USEFUL_STEPS = 200
INVERSE_STEPS = 60


@dataclass(frozen=True)
class Effort:
    work: float  # array entries visited, at under a nanosecond each
    factor_entries: int  # the largest matrix worth factorising
    factor_band: float  # and the largest product of its size and its separators' size

    def halved(self) -> "Effort":
        return Effort(self.work / 2, self.factor_entries // 2, self.factor_band / 2)


QUICK = Effort(work=1.6e9, factor_entries=520_000, factor_band=3.3e7)
PATIENT = Effort(work=1e11, factor_entries=20_000_000, factor_band=1e10)


def product_work(matrix: csr_array) -> float:
    """The cost of a Lanczos step, with Python's overhead."""
    return matrix.nnz + 3 * matrix.shape[0] + 15_000


def start_vector(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal(size)


def lanczos(apply: Operator, start: Floats, steps: float, ample_steps: float, *, centred: bool, lowest: bool) -> Ends:
    """The lowest (if asked for) and highest eigenvalue, or None for one that has not settled in time.

    `centred` leaves out the constant vector. The ends converge without reorthogonalisation, so this keeps
    three vectors where ARPACK keeps dozens, and finds both ends in one pass.
    """
    from scipy.linalg import eigvalsh_tridiagonal
    from scipy.linalg.blas import daxpy

    vector, previous = start - start.mean() * centred, np.zeros(len(start))
    vector /= np.linalg.norm(vector)
    diagonal, beside = [], [0.0]
    estimates, found = np.full(2, np.inf), np.full(2, np.nan)
    next_look, scale = 6, 0.0
    for step in range(1, int(steps) + 1):
        image = daxpy(previous, apply(vector), a=-beside[-1])
        diagonal.append(image @ vector)
        image = daxpy(vector, image, a=-diagonal[-1])
        if centred:
            image -= image.mean()
        length = float(np.sqrt(image @ image))
        scale = max(scale, abs(diagonal[-1]), length)
        exhausted = length <= 1e-14 * scale
        if exhausted or step == next_look:
            next_look += max(3, step // 8)
            latest = np.concatenate([eigvalsh_tridiagonal(diagonal, beside[1:], "i", (k, k)) for k in (0, step - 1)])
            tolerance = SETTLED if step < ample_steps else CLOSE
            settled = exhausted | (abs(latest - estimates) <= tolerance * abs(latest) + 1e-15 * scale)
            found = np.where(settled, latest, found)
            estimates = latest
            if not np.isnan(found[0 if lowest else 1 :]).any():
                break
        beside.append(length)
        image *= 1 / length
        vector, previous = image, vector
    low, high = (None if np.isnan(end) else float(end) for end in found)
    return low, high


def affordable(matrix: csr_array, effort: Effort) -> bool:
    return FEWEST_USEFUL_STEPS * product_work(matrix) <= effort.work


def matrix_ends(matrix: csr_array, start: Floats, effort: Effort, *, centred: bool, lowest: bool) -> Ends:
    work = product_work(matrix)
    return lanczos(matrix.dot, start, effort.work / work, AMPLE_WORK / work, centred=centred, lowest=lowest)


def levels(adjacency: csr_array) -> Integers:
    """Each node's distance from a node on the outskirts, or 0 if it is in another component."""
    from scipy.sparse.csgraph import breadth_first_order, dijkstra

    outskirts = breadth_first_order(adjacency, 0, return_predecessors=False)[-1]
    distances = dijkstra(abs(adjacency), indices=outskirts, unweighted=True)
    return np.nan_to_num(distances, posinf=0).astype(np.int64)


def alternating_start(adjacency: csr_array) -> Floats:
    """On a bipartite mesh L's highest eigenvalues crowd together, and the top mode alternates in sign.

    A purely random start can hold so little of that mode that the search stalls on the next one.
    """
    return start_vector(adjacency.shape[0]) + (-1.0) ** levels(adjacency)


def worth_factorising(adjacency: csr_array, effort: Effort) -> bool:
    """Whether a connected graph is like a flat mesh or a tree: small separators keep its factors sparse."""
    nodes = adjacency.shape[0]
    if adjacency.nnz + nodes > effort.factor_entries:
        return False
    cycles = adjacency.nnz // 2 - nodes + 1
    separator = min(cycles, int(np.bincount(levels(adjacency)).max()))
    small = max(DENSE_NODES, 3 * nodes**0.5)
    if small < separator < 4 * small:  # the levels of an irregular mesh are wider than its best cut
        halves = metis(adjacency, 2)
        separator = np.count_nonzero((abs(adjacency) @ halves)[halves == 0])
    return separator <= small and separator * nodes <= effort.factor_band


def pseudoinverse(adjacency: csr_array, effort: Effort) -> Operator | None:
    """Multiplication by L^+ for a connected graph, or None if L is indefinite or too costly to factorise."""
    from scipy.sparse.linalg import splu

    if not worth_factorising(adjacency, effort):
        return None
    grounded = laplacian(adjacency)[1:, 1:].T  # holding node 0 at zero removes the null space
    try:
        factors = splu(grounded, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # negative weights made it singular
        return None
    if adjacency.data.min() < 0 and factors.U.diagonal().min() <= 0:
        return None

    def solve(vector: Floats) -> Floats:
        solution = np.append(0.0, factors.solve(vector[1:] - vector.mean()))
        return solution - solution.mean()

    return solve


def dense_laplacian(adjacency: csr_array) -> Floats:
    weights = adjacency.toarray()
    return np.diag(weights.sum(axis=1)) - weights


def lambda2_by_factorising(adjacency: csr_array, effort: Effort) -> float | None:
    if (solve := pseudoinverse(adjacency, effort)) is None:
        return None
    steps = INVERSE_STEPS * (1 if effort.work <= QUICK.work else 10)
    _, highest = lanczos(solve, start_vector(adjacency.shape[0]), steps, INVERSE_STEPS / 3, centred=True, lowest=False)
    return None if highest is None else 1 / highest


def laplacian_ends(adjacency: csr_array, effort: Effort, *, connected: bool) -> Ends:
    """L's least and greatest eigenvalue on the vectors that sum to zero. Disconnected, the least is 0."""
    nodes = adjacency.shape[0]
    if nodes <= DENSE_NODES:
        values = np.linalg.eigvalsh(dense_laplacian(adjacency))
        values = np.delete(values, abs(values).argmin()) if nodes > 1 else values
        return float(values[0]) if connected else 0.0, float(values[-1])
    lambda2 = lambda2_by_factorising(adjacency, effort) if connected else 0.0
    if not affordable(adjacency, effort):
        return lambda2, None
    start = alternating_start(adjacency)
    wanted = lambda2 is None
    low, high = matrix_ends(laplacian(adjacency), start, effort, centred=wanted, lowest=wanted)
    return low if wanted else lambda2, high
