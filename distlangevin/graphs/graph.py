"""The four types of interaction graph, and the interface that they share.

Entry (i, j) of an adjacency A is the weight that particle i gives to the state that j sends to it. The Laplacian is
L = diag(A 1) - A, so that the rows of W = I - L sum to one. Adjacencies are float64 CSR arrays with sorted int32
indices, no diagonal and no stored zeros.

A graph that changes advances once per round of messages, however many rounds a step takes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import (
    component_labels,
    degree_bound,
    is_balanced,
    laplacian,
    push_matrix,
    scaled_weights,
    union,
    weighted_sum,
)
from distlangevin.graphs.schedule import active_layers

MAX_STORED_COMPLETE = 5_000
SAMPLED_ROUNDS = 64
NO_FIXED_EDGES = "a radius graph changes with the particles' positions, so it has no fixed spectrum"


class GraphInterface(ABC):
    """What every graph can say of itself, besides its number of `nodes`."""

    @property
    def directed(self) -> bool:
        """Whether the weights of some round may be asymmetric."""
        return False

    @property
    def balanced(self) -> bool:
        """Whether the weights into each node equal those out of it in every round, so that W keeps the mean."""
        return not self.directed

    @property
    def changing(self) -> bool:
        """Whether the edges can differ from one round to the next."""
        return False

    @property
    def random(self) -> bool:
        """Whether the edges of each round are drawn at random."""
        return False

    @property
    def follows_positions(self) -> bool:
        """Whether the edges depend on where the particles are, and so are not known before the run."""
        return False

    @property
    def all_pairs(self) -> bool:
        """Whether every pair is linked with one weight, and no edge is stored."""
        return False

    @property
    def period(self) -> int | None:
        """The number of rounds after which the edges repeat, or None if they never do."""
        return 1

    @property
    def names(self) -> Sequence[object] | None:
        """The names that the graph's source gives to its nodes, in particle order."""
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know, such as which records of a file were dropped."""
        return ()

    @property
    def known_lattice(self) -> Lattice | None:
        """The lattice whose edges are exactly this graph's, whatever their weights."""
        return None

    @property
    def stored_arcs(self) -> int:
        """The number of arcs that are held in memory. An undirected edge is two arcs."""
        return 0

    @abstractmethod
    def lambda_max_bound(self) -> float:
        """An upper bound on the modulus of L's eigenvalues, which holds in every round."""

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """The graph with every weight multiplied by a factor."""

    @abstractmethod
    def adjacencies(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        """A for each round of one period, or for the first `sample` rounds that a random graph draws from `seed`."""

    @abstractmethod
    def mean_graph(self) -> Static | Complete:
        """The fixed undirected graph whose weights are the symmetric part of this one's, averaged over the rounds."""

    def laplacians(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        """L for each of the rounds that `adjacencies` lists."""
        return [laplacian(adjacency) for adjacency in self.adjacencies(seed, sample)]

    def push_matrices(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        """The column-stochastic C of push-sum for each of the rounds that `adjacencies` lists."""
        return [push_matrix(adjacency) for adjacency in self.adjacencies(seed, sample)]

    def arc_counts(self) -> list[int]:
        """The number of arcs in each of the rounds that `adjacencies` lists."""
        return [adjacency.nnz for adjacency in self.adjacencies()]

    def links(self) -> csr_array:
        """A symmetric matrix with an entry for each pair that is ever linked, in either direction."""
        arcs = self.arcs()
        return abs(arcs) + abs(arcs).T if self.directed else arcs

    def arcs(self) -> csr_array:
        """A matrix with an entry (i, j) wherever j ever sends to i."""
        return self.adjacencies()[0]

    def edge_count(self) -> int:
        """The number of pairs that are ever linked, in either direction."""
        return int(self.links().nnz) // 2


@dataclass(frozen=True)
class Lattice:
    """A product of paths or of rings, numbered row by row."""

    shape: tuple[int, ...]
    periodic: bool

    def wraps(self, side: int) -> bool:
        """Whether a side has a closing edge. A ring of one or two nodes has no room for one."""
        return self.periodic and side > 2

    @property
    def edges(self) -> int:
        nodes = prod(self.shape)
        return sum(nodes if self.wraps(side) else nodes - nodes // side for side in self.shape)


@dataclass(frozen=True)
class Static(GraphInterface):
    """Edges that are stored one by one and never change."""

    adjacency: csr_array
    weighted: bool = False  # The source gave weights. If it did not, they are all 1.
    directed: bool = False
    names: Sequence[object] | None = None
    notes: tuple[str, ...] = ()
    lattice: Lattice | None = None  # The lattice that the edges were made from.

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @cached_property
    def balanced(self) -> bool:
        return not self.directed or is_balanced(self.adjacency)

    @property
    def known_lattice(self) -> Lattice | None:
        # Edges may have been added or dropped since the lattice was made.
        if self.lattice is not None and 2 * self.lattice.edges == self.adjacency.nnz:
            return self.lattice
        return None

    @property
    def stored_arcs(self) -> int:
        return int(self.adjacency.nnz)

    def lambda_max_bound(self) -> float:
        return degree_bound(self.adjacency)

    def scaled(self, factor: float) -> Self:
        return replace(self, adjacency=scaled_weights(self.adjacency, factor), lattice=self.lattice if factor else None)

    def adjacencies(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        return [self.adjacency]

    def mean_graph(self) -> Static:
        return Static((self.adjacency + self.adjacency.T) / 2) if self.directed else self

    def as_static(self) -> Static:
        return self

    def largest_component(self) -> Self:
        """The largest strongly connected part. Of parts of equal size, it is the one that holds the lowest node."""
        labels = component_labels(self.adjacency)
        component_size = np.bincount(labels)[labels]  # for each node
        kept = np.flatnonzero(labels == labels[component_size.argmax()]).tolist()
        if len(kept) == self.nodes:
            return self
        component = "strongly connected component" if self.directed else "component"
        return replace(
            self,
            adjacency=self.adjacency[kept][:, kept].sorted_indices(),
            names=kept if self.names is None else [self.names[node] for node in kept],
            notes=(*self.notes, f"Kept the largest {component}: {len(kept):,} of {self.nodes:,} nodes."),
        )


@dataclass(frozen=True)
class Complete(GraphInterface):
    """Every pair is linked with one weight, so no edge needs storing."""

    nodes: int
    weight: float
    all_pairs = True

    def lambda_max_bound(self) -> float:
        return self.nodes * self.weight if self.nodes > 1 else 0.0

    def scaled(self, factor: float) -> Self:
        return replace(self, weight=factor * self.weight)

    def adjacencies(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        return [self.as_static().adjacency]

    def mean_graph(self) -> Self:
        return self

    def arc_counts(self) -> list[int]:
        return [2 * self.edge_count()]

    def edge_count(self) -> int:
        return self.nodes * (self.nodes - 1) // 2 if self.weight else 0

    def as_static(self) -> Static:
        """The graph with its edges stored one by one."""
        if self.nodes > MAX_STORED_COMPLETE:
            raise InputError(
                f"graph.nodes: this needs every edge of the complete graph stored, which is limited to "
                f"{MAX_STORED_COMPLETE:,} nodes, not {self.nodes:,}. Use fewer nodes or a sparse graph."
            )
        adjacency = self.weight * csr_array(~np.eye(self.nodes, dtype=bool)).astype(np.float64)
        adjacency.eliminate_zeros()
        return Static(adjacency, weighted=True)

    def largest_component(self) -> Self:
        return self


@dataclass(frozen=True)
class Scheduled(GraphInterface):
    """Layers of edges, of which a schedule switches some on in each round of messages."""

    layers: tuple[csr_array, ...]
    schedule: Literal["cycle", "one_at_random", "each_at_random"]
    probabilities: Floats | None = None  # The chance that each layer is on, for the random schedules.
    directed: bool = False
    notes: tuple[str, ...] = ()
    changing = True

    @property
    def nodes(self) -> int:
        return int(self.layers[0].shape[0])

    @cached_property
    def balanced(self) -> bool:
        return not self.directed or all(map(is_balanced, self.layers))

    @property
    def random(self) -> bool:
        return self.schedule != "cycle"

    @property
    def period(self) -> int | None:
        return None if self.random else len(self.layers)

    @property
    def stored_arcs(self) -> int:
        return sum(layer.nnz for layer in self.layers)

    @property
    def shares(self) -> Floats:
        """The share of the rounds in which each layer is on."""
        if self.probabilities is None:
            return np.full(len(self.layers), 1 / len(self.layers))
        return self.probabilities

    def lambda_max_bound(self) -> float:
        if self.schedule == "each_at_random":
            # In the worst round, every layer that can be on is on.
            return degree_bound(weighted_sum([abs(layer) for layer in self.layers], np.sign(self.shares)))
        return max(map(degree_bound, self.layers))

    def scaled(self, factor: float) -> Self:
        return replace(self, layers=tuple(scaled_weights(layer, factor) for layer in self.layers))

    def adjacencies(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        if not self.random:
            return list(self.layers)
        rounds = active_layers(self, seed, 0, sample)
        if self.schedule == "one_at_random":
            return [self.layers[layer] for layer in rounds.argmax(axis=1)]
        return [weighted_sum(self.layers, active.astype(np.float64)) for active in rounds]

    def mean_graph(self) -> Static:
        return Static(weighted_sum(self.layers, self.shares), directed=self.directed).mean_graph()

    def arcs(self) -> csr_array:
        return union(self.layers)


@dataclass(frozen=True)
class Radius(GraphInterface):
    """Particles at a distance up to radii[k], and beyond radii[k - 1], are linked with values[k]."""

    nodes: int
    radii: Floats
    values: Floats
    normalize: Literal["none", "nodes", "row"]
    strength: float
    changing = True
    follows_positions = True
    period = None

    @property
    def directed(self) -> bool:
        return self.normalize == "row"

    def lambda_max_bound(self) -> float:
        largest = float(self.values.max())
        return self.strength * {"none": self.nodes * largest, "nodes": largest, "row": 2.0}[self.normalize]

    def scaled(self, factor: float) -> Self:
        return replace(self, strength=factor * self.strength)

    def adjacencies(self, seed: int = 0, sample: int = SAMPLED_ROUNDS) -> list[csr_array]:
        raise InputError(f"graph.kind: {NO_FIXED_EDGES}. Use a fixed graph for this.")

    def mean_graph(self) -> Static:
        raise InputError(f"graph.kind: {NO_FIXED_EDGES}. Use a fixed graph for this.")


Graph = Static | Complete | Scheduled | Radius
