"""The weights that give the largest generator gap, the lowest eigenvalue of B = blockdiag(H_i) + L (x) I."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from distlangevin.arrays import Floats
from distlangevin.design.edges import EdgeList
from distlangevin.design.modes import SPARSE_MODES
from distlangevin.design.result import Design, with_edges
from distlangevin.design.solver import solve
from distlangevin.design.weights import best_connected, budget_program, edge_costs
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import laplacian
from distlangevin.graphs.graph import Static
from distlangevin.graphs.krylov import Eigenpairs, start_vector

DENSE_SIZE = 300  # of B
LARGEST_SIZE = 10_000
ROUNDING = 1e-12  # as a share of the largest curvature
TIE = 1e-6  # Gaps that differ by less than this share count as equal.

SAME_ON_EVERY_GRAPH = (
    "The particles share their flattest direction, so every graph gives this value. These weights have the largest "
    "lambda2 instead, which makes disagreement decay fastest."
)
LITTLE_TO_GAIN = (
    "Equal weights are within 1% of the best, so the objective sets this rate. "
    'To make the particles agree sooner, use design.goal = "connectivity".'
)
LINEARISED = (
    "The objective is not quadratic, so its Hessians are taken at a minimum. Their local curvature is the rate near "
    "that point. It is the generator gap only where the noise is weak and there is no other well."
)


@dataclass(frozen=True)
class Hessians:
    """The objective, as a design sees it."""

    matrices: Floats  # one for each node, or one for all
    exact: bool = True  # False if they hold only at a minimum


class DriftModes:
    """Called with the edges' weights, it gives B's increasing eigenvalues, and vectors of shape (nodes, dim, modes).

    A small B gives all of them. A large one gives the lowest few, and must be positive definite.
    """

    def __init__(self, edges: EdgeList, hessians: Floats) -> None:
        self.edges, self.dim = edges, hessians.shape[1]
        self.complete = edges.nodes * self.dim <= DENSE_SIZE
        self._curvature = sparse.block_diag([sparse.coo_array(each) for each in hessians], format="csc")

    def __call__(self, weights: Floats) -> Eigenpairs:
        coupling = sparse.kron(laplacian(self.edges.adjacency(weights)), sparse.identity(self.dim), format="csc")
        drift = self._curvature + coupling
        values, vectors = np.linalg.eigh(drift.toarray()) if self.complete else _lowest_pairs(drift)
        return values, vectors.reshape(self.edges.nodes, self.dim, -1)


def _lowest_pairs(drift: sparse.csc_array) -> Eigenpairs:
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

    factors = splu(drift, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = LinearOperator(drift.shape, factors.solve, dtype=float)
    try:
        values, vectors = eigsh(drift, SPARSE_MODES, sigma=0, OPinv=inverse, v0=start_vector(drift.shape[0]), tol=1e-8)
    except ArpackNoConvergence:
        raise InputError('design: the slowest modes did not converge. Use design.goal = "connectivity".') from None
    order = np.argsort(values)
    return values[order], vectors[:, order]


def largest_generator_gap(
    graph: Static, hessians: Hessians, budget: float, *, weights_are_costs: bool, tolerance: float | None
) -> Design:
    """The weights >= 0 with sum(cost x weight) = budget. Each edge costs 1, or else its weight in the graph."""
    # No weights give a gap below the least curvature of any f_i, or above that of their mean.
    curvatures = np.linalg.eigvalsh(hessians.matrices)
    floor, ceiling = float(curvatures.min()), float(np.linalg.eigvalsh(hessians.matrices.mean(axis=0))[0])
    rounding = ROUNDING * np.abs(curvatures).max()
    if ceiling <= rounding:
        raise InputError(
            "The objective is flat in some direction, so the generator gap is 0 on every graph. Give it some "
            'curvature, as objective.l2 does, or use design.goal = "connectivity".'
        )
    if ceiling - floor <= max(TIE * ceiling, rounding):
        connected = best_connected(graph, budget, weights_are_costs=weights_are_costs, tolerance=tolerance)
        found = Design(connected.graph, floor, ceiling, "generator_gap", (SAME_ON_EVERY_GRAPH,), equal_weights=floor)
    else:
        found = _solved(graph, hessians.matrices, floor, budget, weights_are_costs, tolerance)
    if found.value <= 0:
        raise InputError("Some f_i curve downwards, and no weights that were found make up for it. Raise the budget.")
    found = replace(found, bound=max(found.value, min(found.bound, ceiling)))
    return found if hessians.exact else replace(found, measure="local_curvature", notes=(LINEARISED, *found.notes))


def _solved(
    graph: Static, hessians: Floats, floor: float, budget: float, weights_are_costs: bool, tolerance: float | None
) -> Design:
    nodes, dim, _ = hessians.shape
    if nodes * dim > LARGEST_SIZE:
        raise InputError(
            f"The generator gap is designed for up to {LARGEST_SIZE:,} coordinates in all, but {nodes:,} particles of "
            f'{dim:,} have {nodes * dim:,}. Use design.goal = "connectivity".'
        )
    # The solver sees only the part of the gap that the weights add, which is positive, in units of the budget.
    excess = (hessians - floor * np.eye(dim)) / budget
    edges = EdgeList.of(graph.adjacency)
    costs = edge_costs(graph, edges, weights_are_costs)
    program, modes = replace(budget_program(edges, costs), hessians=excess), DriftModes(edges, excess)

    def gap_of(x: Floats) -> float:
        values, _ = modes(program.weights(x))
        return floor + budget * float(values[0])

    equal = costs / costs.sum()
    solution = solve(program, equal, tolerance, modes)
    x = solution.x / solution.x.sum()  # More weight never lowers the gap, so the whole budget is spent.
    designed = with_edges(graph, edges, budget * program.weights(x))
    bound, with_equal = floor + budget * solution.bound, gap_of(equal)
    notes = (LITTLE_TO_GAIN,) if with_equal >= 0.99 * bound else ()
    return Design(designed, gap_of(x), bound, "generator_gap", notes, equal_weights=with_equal)
