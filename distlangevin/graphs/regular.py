"""The families with no randomness. They are built with arrays, so millions of nodes are cheap."""

from math import prod
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from distlangevin.graphs.adjacency import check_size, from_pairs
from distlangevin.graphs.graph import Complete, Graph, Lattice, Static
from distlangevin.graphs.sections import Count, GraphSection, Rules, Topology, nodes_key
from distlangevin.section import key


def lattice(shape: list[int], *, periodic: bool) -> Static:
    """Write the CSR arrays in place, one direction at a time, with no list of edges and no sorting."""
    plan = Lattice(tuple(side for side in shape if side > 1) or (1,), periodic)
    nodes = prod(shape)
    check_size(nodes, plan.edges)

    # Each move is what to add to a node's id to reach a neighbour, and the nodes that have that neighbour.
    moves = []
    for axis, side in enumerate(plan.shape):
        stride = prod(plan.shape[axis + 1 :])
        steps = [(-1, slice(1, None)), (1, slice(None, -1))]
        if plan.wraps(side):
            steps += [(1 - side, slice(-1, None)), (side - 1, slice(None, 1))]
        moves += [(step * stride, (slice(None),) * axis + (where,)) for step, where in steps]
    moves.sort(key=lambda move: move[0])

    indptr = np.zeros(nodes + 1, np.int32)
    for _, region in moves:
        indptr[1:].reshape(plan.shape)[region] += 1
    np.cumsum(indptr, out=indptr)
    ids = np.arange(nodes, dtype=np.int32).reshape(plan.shape)
    free_slot = indptr[:-1].reshape(plan.shape).copy()
    indices = np.empty(indptr[-1], np.int32)
    for offset, region in moves:
        indices[free_slot[region]] = ids[region] + offset
        free_slot[region] += 1
    return Static(csr_array((np.ones(len(indices)), indices, indptr), shape=(nodes, nodes)), lattice=plan)


class Empty(Topology):
    """No edges: independent particles."""

    kind: ClassVar[str] = "empty"
    nodes: int = nodes_key()

    def topology(self) -> Static:
        return Static(csr_array((self.nodes, self.nodes)))


class Ring(Topology):
    """Each particle is linked to the next, and the last to the first."""

    kind: ClassVar[str] = "ring"
    nodes: int = nodes_key()

    def topology(self) -> Static:
        return lattice([self.nodes], periodic=True)


class PathGraph(Topology):
    """Each particle is linked to the next."""

    kind: ClassVar[str] = "path"
    nodes: int = nodes_key()

    def topology(self) -> Static:
        return lattice([self.nodes], periodic=False)


class Grid(Topology):
    """A mesh in any number of dimensions, numbered row by row."""

    kind: ClassVar[str] = "grid"
    shape: list[Count] = key("The length of each side, such as [10, 10].", min_length=1, max_length=32)

    def topology(self) -> Static:
        return lattice(self.shape, periodic=False)


class Torus(Grid):
    """A grid whose opposite sides are joined."""

    kind: ClassVar[str] = "torus"

    def topology(self) -> Static:
        return lattice(self.shape, periodic=True)


class Hypercube(Topology):
    """Particles are linked when their numbers differ in one bit."""

    kind: ClassVar[str] = "hypercube"
    dimension: int = key("The number of bits: there are 2^dimension particles.", ge=0, le=24)

    def topology(self) -> Static:
        return lattice([2] * self.dimension, periodic=False)


class Star(Topology):
    """Particle 0 is linked to all the others."""

    kind: ClassVar[str] = "star"
    nodes: int = nodes_key()

    def topology(self) -> Static:
        leaves = self.nodes - 1
        indices = np.zeros(2 * leaves, np.int32)
        indices[:leaves] = np.arange(1, self.nodes, dtype=np.int32)
        indptr = np.arange(leaves - 1, 2 * leaves + 1, dtype=np.int32)
        indptr[0] = 0
        return Static(csr_array((np.ones(2 * leaves), indices, indptr), shape=(self.nodes, self.nodes)))


class Barbell(Topology):
    """Two cliques joined by a path. The first clique is numbered first, then the path, then the second."""

    kind: ClassVar[str] = "barbell"
    clique: int = key("The number of particles in each clique.", ge=2)
    bridge: int = key("The number of particles on the path between the cliques.", 0, ge=0)

    def topology(self) -> Static:
        second = self.clique + self.bridge
        check_size(second + self.clique, self.clique**2 + self.bridge)
        clique = np.column_stack(np.triu_indices(self.clique, 1))
        bridge = np.arange(self.clique - 1, second)[:, None] + [0, 1]
        return Static(from_pairs(second + self.clique, np.concatenate([clique, bridge, second + clique])))


class CompleteGraph(Topology):
    """Every pair is linked. The edges are never stored."""

    kind: ClassVar[str] = "complete"
    nodes: int = nodes_key()

    def topology(self) -> Complete:
        return Complete(self.nodes, 1.0)


class MeanField(GraphSection):
    """Every pair is linked with weight 1/(N-1): each particle is pulled to the mean of the others."""

    kind: ClassVar[str] = "mean_field"
    nodes: int = nodes_key()

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        return Complete(self.nodes, 1 / max(1, self.nodes - 1)), self
