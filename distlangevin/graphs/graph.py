"""The four shapes that an interaction graph takes.

Entry (i, j) of an adjacency is the weight with which particle i listens to particle j. Adjacencies are
float64 CSR arrays with sorted int32 indices, no diagonal and no stored zeros.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

from scipy.sparse import csr_array

from distlangevin.arrays import Floats


@dataclass(frozen=True)
class Lattice:
    """A product of paths or of rings, numbered row by row."""

    shape: tuple[int, ...]
    periodic: bool

    def wraps(self, side: int) -> bool:
        """A ring of one or two nodes has no room for a closing edge."""
        return self.periodic and side > 2

    @property
    def edges(self) -> int:
        nodes = prod(self.shape)
        return sum(nodes if self.wraps(side) else nodes - nodes // side for side in self.shape)


@dataclass(frozen=True)
class Static:
    """Edges that are stored one by one and never change."""

    adjacency: csr_array
    weighted: bool = False  # the source gave weights; if not, they are all 1
    directed: bool = False
    names: Sequence[object] | None = None  # as the source names its nodes, in particle order
    notes: tuple[str, ...] = ()  # what the user should know, such as records dropped from a file
    lattice: Lattice | None = None  # the edges are exactly this lattice's, whatever their weights

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])


@dataclass(frozen=True)
class Complete:
    """Every pair is linked with one weight, so no edge needs storing."""

    nodes: int
    weight: float


@dataclass(frozen=True)
class Scheduled:
    """Layers of edges, of which a schedule switches some on at each step."""

    layers: tuple[csr_array, ...]
    schedule: Literal["cycle", "one_at_random", "each_at_random"]
    probabilities: Floats | None = None  # per layer, for the random schedules
    directed: bool = False

    @property
    def nodes(self) -> int:
        return int(self.layers[0].shape[0])


@dataclass(frozen=True)
class Radius:
    """Particles at a distance up to radii[k], and beyond radii[k - 1], are linked with values[k]."""

    nodes: int
    radii: Floats
    values: Floats
    normalize: Literal["none", "nodes", "row"]
    strength: float


Graph = Static | Complete | Scheduled | Radius
