"""The breadth-first spanning trees along which an exact mean is summed and sent back."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from distlangevin.arrays import Integers
from distlangevin.graphs.graph import Complete, Graph, Static


class Tree(NamedTuple):
    """The root is particle 0, and each particle's children are visited in order of their numbers."""

    order: Integers  # the particles as they are visited, and so by depth
    parents: Integers  # of each particle. The root is its own
    depths: Integers


class Trees(NamedTuple):
    """On an undirected graph the two are the same."""

    up: Tree  # children send to their parents
    down: Tree  # parents send to their children

    @property
    def rounds(self) -> int:
        return int(self.up.depths.max() + self.down.depths.max())

    @property
    def arcs(self) -> int:
        return 2 * (len(self.up.order) - 1)


def spanning_trees(graph: Graph) -> Trees:
    """The graph must be fixed and strongly connected."""
    if isinstance(graph, Complete):
        ids = np.arange(graph.nodes)
        star = Tree(ids, np.zeros_like(ids), np.minimum(ids, 1))
        return Trees(star, star)
    assert isinstance(graph, Static)
    up = _breadth_first(graph.adjacency)
    return Trees(up, _breadth_first(graph.adjacency.T.tocsr()) if graph.directed else up)


def _breadth_first(adjacency: csr_array) -> Tree:
    order, parents = breadth_first_order(adjacency, 0)
    depths = dijkstra(abs(adjacency), indices=0, unweighted=True)
    return Tree(order, np.maximum(parents, 0), depths.astype(np.int64))
