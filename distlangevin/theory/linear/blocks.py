"""A quadratic problem on a graph, split into as many independent blocks as it allows.

Particles split into the Laplacian's modes if there is one Hessian and one symmetric graph. Coordinates split
into the Hessian's modes if, besides one Hessian, nothing else ties them together. Arrays have the axes
(..., block, particle, coordinate), and an axis that is split has length 1.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from distlangevin.arrays import Floats
from distlangevin.dynamics.rule import Numbers
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import laplacian
from distlangevin.graphs.eigensolver import dense_laplacian
from distlangevin.graphs.graph import Complete, Scheduled, Static
from distlangevin.graphs.spectrum import eigenvalues
from distlangevin.theory.linear.expansion import Expansion
from distlangevin.theory.linear.modes import Operators
from distlangevin.tracing.linearity import mixes_coordinates
from distlangevin.tracing.nodes import Weights
from distlangevin.tracing.trace import Trace

MAX_EIGENVECTORS = 4_000
SMALL = 4  # up to this size, arithmetic across all blocks at once beats a matrix product for each
Operator = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Blocks:
    nodes: int
    counts: Floats  # how many modes each block stands for
    hessians: Floats
    signs: Floats
    point: Floats  # the objective is expanded around this point
    slopes: Floats  # the gradients at that point
    start: Floats  # the mean of the starting positions
    start_sd: Floats  # their standard deviation in each coordinate
    laplacians: dict[Weights, tuple[Operator, ...]]  # for each graph of a cycle
    degrees: Floats  # a column
    average: Operator  # puts every particle at the mean

    @property
    def couplings(self) -> tuple[Operator, ...]:
        """L, for each graph of a cycle."""
        return self.laplacians["graph"]

    @property
    def size(self) -> int:
        """The numbers in one field of one block."""
        return int(self.start[0].size)

    def hessian_times(self, x: Floats) -> Floats:
        """Each particle's Hessian times its row."""
        if self.hessians.shape[-1] == 1:
            return x * self.hessians[..., 0]
        if self.hessians.shape[:2] == (1, 1):
            return x @ self.hessians[0, 0]
        return np.einsum("...a,...ab->...b", x, self.hessians)

    def operators(self, first_graph: int, noise: Mapping[int, Any] | None = None, one: Any = 1.0) -> Operators:
        """The operators of a step whose first round meets the graph `first_graph` of the cycle.

        `one` multiplies the gradient's constant term, so that 0 leaves only its linear part.
        """

        def gradient(x: Floats) -> Floats:
            return self.signs * (self.hessian_times(x - one * self.point) + one * self.slopes)

        def couple(value: Floats, weights: Weights, number: int) -> Floats:
            cycle, rows = self.laplacians[weights], np.broadcast_shapes(np.shape(value), (self.start.shape[1], 1))
            return cycle[(first_graph + number) % len(cycle)](np.broadcast_to(value, rows))

        return Operators(gradient, couple, noise, self.degrees, np.arange(self.nodes)[:, None])

    def units(self, fields: int, spare: int = 0) -> Numbers:
        """Unit vectors along a new first axis, followed by `spare` zero vectors, as the arrays of some fields."""
        size = fields * self.size
        columns = np.eye(size + spare, size).reshape(size + spare, fields, 1, *self.start.shape[1:])
        return tuple(columns[:, field].repeat(len(self.counts), axis=1) for field in range(fields))

    def matrix(self, operator: Operator) -> Floats:
        """An operator on positions, as a matrix for each block."""
        return as_columns([operator(*self.units(1))])


def as_columns(fields: Any) -> Floats:
    """Vectors along the first axis as (block, entry, vector), with the longest axis fastest in memory."""
    joined = np.concatenate([field.reshape(*field.shape[:2], -1) for field in fields], -1).transpose(1, 2, 0)
    return np.asarray(joined, order="F" if joined.shape[1] <= SMALL else "C")


def single_block(
    graph: Static | Complete | Scheduled,
    expansion: Expansion,
    start: Floats,
    start_sd: Floats,
    weights: Collection[Weights] = (),
) -> Blocks:
    """The problem before any splitting.

    `start` has a row per particle, or one for all. `weights` names the Laplacians needed besides L.
    """
    nodes, kinds = graph.nodes, {*weights, "graph"} - {"tree"}
    laplacians: dict[Any, tuple[Operator, ...]]
    if isinstance(graph, Complete):
        sizes = {"graph": graph.weight, "unit": 1.0, "push": 1 / nodes}
        laplacians = {kind: (partial(_pull_to_mean, nodes * sizes[kind]),) for kind in kinds}
        degrees = np.full(nodes, nodes - 1.0)
    else:
        laplacians = {kind: tuple(partial(_couple, each) for each in _matrices(graph, kind)) for kind in kinds}
        degrees = np.diff(graph.arcs().indptr).astype(float)
    laplacians["tree"] = (partial(_pull_to_mean, 1.0),)
    shape = 1, nodes, start.shape[1]
    point, slopes, start = (np.broadcast_to(a, shape) for a in (expansion.point, expansion.slopes, start))
    return Blocks(
        nodes=nodes,
        counts=np.ones(1),
        hessians=expansion.hessians[None],
        signs=expansion.signs,
        point=point,
        slopes=slopes,
        start=start,
        start_sd=start_sd,
        laplacians=laplacians,
        degrees=degrees[:, None],
        average=_average,
    )


def _matrices(graph: Static | Scheduled, weights: str) -> list[csr_array]:
    if weights == "push":
        return [eye_array(graph.nodes, format="csr") - matrix for matrix in graph.push_matrices()]
    if weights == "unit":
        return [laplacian(adjacency.astype(bool).astype(float)) for adjacency in graph.adjacencies()]
    return graph.laplacians()


def _pull_to_mean(strength: float, x: Floats) -> Floats:
    return strength * (x - _average(x))


def _average(x: Floats) -> Floats:
    return np.broadcast_to(x.mean(axis=-2, keepdims=True), x.shape)


def _couple(matrix: Any, x: Floats) -> Floats:
    moved = x.swapaxes(0, -2)
    return np.asarray(matrix @ moved.reshape(len(moved), -1)).reshape(moved.shape).swapaxes(0, -2)


def coordinates_separate(blocks: Blocks, trace: Trace) -> bool:
    isotropic = blocks.hessians.shape[-1] == 1 or not np.ptp(blocks.start_sd)
    descends = bool(blocks.signs.min() > 0)
    return blocks.hessians.shape[1] == 1 and not mixes_coordinates(trace) and isotropic and descends


def by_coordinate(blocks: Blocks) -> Blocks:
    """Split one block along the eigenvectors of its Hessian."""
    dim = blocks.start.shape[-1]
    curvatures, basis = np.linalg.eigh(blocks.hessians[0, 0])
    curvatures[np.abs(curvatures) < 1e-14 * curvatures[-1]] = 0.0

    def in_eigenbasis(x: Floats) -> Floats:
        rows = x[0, :1] if x.strides[1] == 0 else x[0]  # A broadcast row is transformed only once.
        return np.broadcast_to((rows @ basis if len(basis) > 1 else rows).T[..., None], (dim, blocks.nodes, 1))

    return replace(
        blocks,
        counts=np.ones(dim),
        hessians=np.broadcast_to(curvatures, dim).reshape(dim, 1, 1, 1),
        signs=np.ones(1),
        start_sd=np.broadcast_to(blocks.start_sd, dim).reshape(dim, 1, 1),
        point=in_eigenbasis(blocks.point),
        slopes=in_eigenbasis(blocks.slopes),
        start=in_eigenbasis(blocks.start),
    )


def _needs_eigenvectors(blocks: Blocks) -> bool:
    """Whether the particles differ in their mean start or their slope."""
    return any(x.strides[1] and np.ptp(x, axis=1).any() for x in (blocks.start, blocks.slopes))


def by_mode(blocks: Blocks, graph: Static | Complete) -> Blocks:
    """Split every block along the eigenvectors of L. The first is the particles' mean."""
    if _needs_eigenvectors(blocks):
        mu, basis = graph_modes(graph)
        counts = np.ones(len(mu))
    else:
        mu, repeats = np.unique(eigenvalues(graph)[1:], return_counts=True)
        mu, counts, basis = np.append(0.0, mu), np.append(1.0, repeats), None

    def in_eigenbasis(x: Floats) -> Floats:
        modes = np.zeros((len(x), len(mu), x.shape[-1])) if basis is None else basis.T @ (x - x[:, :1])
        modes[:, 0] = np.sqrt(graph.nodes) * x.mean(axis=1)
        return modes.reshape(-1, 1, x.shape[-1])

    def repeated(x: Floats) -> Floats:
        return x.repeat(len(mu), axis=0) if x.ndim > 1 and len(x) > 1 else x

    block_mu, is_mean = (np.tile(x, len(blocks.counts))[:, None, None] for x in (mu, np.arange(len(mu)) == 0))
    return replace(
        blocks,
        counts=np.outer(blocks.counts, counts).ravel(),
        hessians=repeated(blocks.hessians),
        start_sd=repeated(blocks.start_sd),
        laplacians={"graph": (partial(np.multiply, block_mu),), "tree": (partial(np.multiply, 1.0 - is_mean),)},
        average=partial(np.multiply, is_mean.astype(float)),
        point=in_eigenbasis(blocks.point),
        slopes=in_eigenbasis(blocks.slopes),
        start=in_eigenbasis(blocks.start),
    )


class GraphModes(NamedTuple):
    """The eigenpairs of a symmetric L. The first is that of the particles' mean."""

    mu: Floats
    basis: Floats


def graph_modes(graph: Static | Complete) -> GraphModes:
    if graph.nodes > MAX_EIGENVECTORS:
        raise InputError(
            f"graph: particles that differ in start or objective need every eigenvector, which is limited to "
            f"{MAX_EIGENVECTORS:,} nodes, not {graph.nodes:,}. With sigma = 0 and a given start there is no limit."
        )
    matrix = dense_laplacian(graph.as_static().adjacency)
    scale = np.abs(matrix).max() or 1.0
    mu, basis = np.linalg.eigh(matrix - scale / graph.nodes)  # The shift separates the mean from other null vectors.
    mu[np.abs(mu) < 1e-14 * scale] = 0.0
    mu[0] = 0.0
    return GraphModes(mu, basis)
