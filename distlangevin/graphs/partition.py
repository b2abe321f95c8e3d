"""Dividing the particles into parts of about equal size, with few edges between parts."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.files.matrices import read_array
from distlangevin.graphs.adjacency import degrees
from distlangevin.graphs.closed_forms import is_star
from distlangevin.graphs.graph import Graph
from distlangevin.section import InputFile, Section, key

Placement = NDArray[np.int32]  # the part of each node

LARGE_LATTICE = 50_000  # From this size up, straight cuts are as short as METIS's, and far cheaper to find.
IMBALANCE = 1.05


def block_sizes(nodes: int, parts: int) -> Integers:
    return nodes // parts + (np.arange(parts) < nodes % parts)


def blocks(nodes: int, parts: int) -> Placement:
    return np.arange(parts, dtype=np.int32).repeat(block_sizes(nodes, parts))


def prime_factors(number: int) -> list[int]:
    least = next((factor for factor in range(2, number + 1) if number % factor == 0), None)
    return [] if least is None else [least, *prime_factors(number // least)]


def boxes(shape: tuple[int, ...], parts: int) -> Placement:
    """Cut a lattice into equal boxes, or into slabs where its sides do not divide evenly enough."""
    cuts = np.ones(len(shape), np.int64)
    for factor in reversed(prime_factors(parts)):
        cuts[np.argmax(shape / cuts)] *= factor
    nodes = int(np.prod(shape))
    if np.ceil(shape / cuts).prod() > IMBALANCE * nodes / parts:
        return blocks(nodes, parts)
    owners = np.zeros((), np.int32)
    for side, count in zip(shape, cuts.tolist(), strict=True):
        owners = np.add.outer(owners * count, blocks(side, count))
    return owners.ravel()


def coordinate_bisection(positions: Floats, parts: int) -> Placement:
    """Halve the cloud across its widest coordinate, again and again."""
    owners = np.zeros(len(positions), np.int32)
    sizes = block_sizes(len(positions), parts)

    def divide(members: Integers, first: int, stop: int) -> None:
        if stop - first == 1 or len(members) == 0:
            owners[members] = first
            return
        points = positions[members]
        order = members[np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")]
        middle = (first + stop) // 2
        lower, upper = np.split(order, [sizes[first:middle].sum()])
        divide(lower, first, middle)
        divide(upper, middle, stop)

    divide(np.arange(len(positions)), 0, parts)
    return owners


def rebalanced(owners: Placement, parts: int) -> Placement:
    """METIS only aims at balance. Where it misses, move the surplus to the parts that are short."""
    sizes, fair = np.bincount(owners, minlength=parts), block_sizes(len(owners), parts)
    if sizes.max() <= IMBALANCE * fair.max() and sizes.min() >= fair.min() / (2 * IMBALANCE - 1):
        return owners
    surplus = np.empty(parts, np.int64)
    largest_first = np.argsort(-sizes, kind="stable")
    surplus[largest_first] = sizes[largest_first] - fair
    moved = [np.flatnonzero(owners == part)[: surplus[part]] for part in np.flatnonzero(surplus > 0)]
    owners[np.concatenate(moved)] = np.arange(parts).repeat(np.maximum(-surplus, 0))
    return owners


def count_cut(adjacency: csr_array, owners: Integers) -> int:
    narrow = owners.astype(np.min_scalar_type(owners.max()))
    return int(np.count_nonzero(narrow.repeat(degrees(adjacency)) != narrow[adjacency.indices])) // 2


def metis(adjacency: csr_array, parts: int) -> Placement:
    """METIS's parts, or consecutive blocks if those cut no more edges."""
    in_order = blocks(adjacency.shape[0], parts)
    if adjacency.nnz == 0 or adjacency.shape[0] <= parts:
        return in_order

    import pymetis

    index = np.int64  # of METIS in pymetis's wheels, which then need not copy the arrays
    structure = pymetis.CSRAdjacency(adjacency.indptr.astype(index), adjacency.indices.astype(index))
    found = pymetis.part_graph(parts, structure, recursive=True, options=pymetis.Options(seed=0))
    owners = rebalanced(np.array(found.vertex_part, np.int32), parts)
    return min(in_order, owners, key=lambda candidate: count_cut(adjacency, candidate))


class Partition(Section):
    """Which rank owns which particles. It changes the cost of a run, not its result."""

    def owners(self, graph: Graph, parts: int, positions: Floats | None = None) -> Placement:
        """The part of each node. The same arguments always give the same parts."""
        raise NotImplementedError


class Metis(Partition):
    """Parts of about equal size with few edges between them, found by METIS.

    Large lattices are cut into boxes, and a radius graph is cut by where its particles start.
    """

    kind: ClassVar[str] = "metis"

    def owners(self, graph: Graph, parts: int, positions: Floats | None = None) -> Placement:
        if parts == 1:
            return np.zeros(graph.nodes, np.int32)
        if graph.follows_positions and positions is not None:
            return coordinate_bisection(positions, parts)
        if graph.all_pairs or graph.follows_positions or is_star(graph):
            return blocks(graph.nodes, parts)
        if graph.nodes >= LARGE_LATTICE and (lattice := graph.known_lattice):
            return boxes(lattice.shape, parts)
        return metis(graph.links(), parts)


class Block(Partition):
    """Consecutive particles, in parts whose sizes differ by at most one, the larger ones first."""

    kind: ClassVar[str] = "block"

    def owners(self, graph: Graph, parts: int, positions: Floats | None = None) -> Placement:
        return blocks(graph.nodes, parts)


class PartitionFile(Partition):
    """A placement from a file, such as the one that `design` writes."""

    kind: ClassVar[str] = "file"
    path: InputFile = key("A .npy or text file with the rank of each particle.")

    def owners(self, graph: Graph, parts: int, positions: Floats | None = None) -> Placement:
        owners = read_array(self.path)
        if owners.shape != (graph.nodes,) or (owners % 1).any() or owners.min() < 0:
            raise InputError(f"{self.path} must hold a rank, from 0 up, for each of {graph.nodes} particles.")
        if owners.max() >= parts:
            raise InputError(
                f"{self.path} places particles on {owners.max() + 1:.0f} ranks, but there are {parts}. "
                'Start that many, or set partition.kind = "metis".'
            )
        return owners.astype(np.int32)


PARTITIONS: dict[str, type[Partition]] = {section.kind: section for section in (Metis, Block, PartitionFile)}


def cut_edges(graph: Graph, owners: Integers) -> int | None:
    """The linked pairs whose ends have different owners. A radius graph has no fixed number."""
    if graph.follows_positions:
        return None
    if graph.all_pairs:
        return (graph.nodes**2 - int(np.square(np.bincount(owners)).sum())) // 2 if graph.edge_count() else 0
    return count_cut(graph.links(), owners)
