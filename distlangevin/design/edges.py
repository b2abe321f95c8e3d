"""An undirected graph as a list of edges, so that its weights form one vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, triu

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.adjacency import component_labels, from_pairs


@dataclass(frozen=True)
class EdgeList:
    nodes: int
    tails: Integers
    heads: Integers

    @classmethod
    def of(cls, adjacency: csr_array) -> Self:
        upper = triu(adjacency, k=1, format="coo")
        return cls(adjacency.shape[0], upper.row.astype(np.int64), upper.col.astype(np.int64))

    def __len__(self) -> int:
        return len(self.tails)

    def __getitem__(self, chosen: np.ndarray) -> EdgeList:
        return EdgeList(self.nodes, self.tails[chosen], self.heads[chosen])

    def __add__(self, other: EdgeList) -> EdgeList:
        return EdgeList(self.nodes, np.r_[self.tails, other.tails], np.r_[self.heads, other.heads])

    @property
    def pairs(self) -> Integers:
        return np.column_stack([self.tails, self.heads])

    @cached_property
    def incidence(self) -> csr_array:
        """The unsigned incidence matrix, nodes by edges. It turns weights into weighted degrees."""
        entries = np.r_[self.tails, self.heads], np.tile(np.arange(len(self)), 2)
        return csr_array((np.ones(2 * len(self)), entries), shape=(self.nodes, len(self)))

    def weights_in(self, adjacency: csr_array) -> Floats:
        return np.asarray(adjacency[self.tails, self.heads], dtype=float) if len(self) else np.zeros(0)

    def adjacency(self, weights: Floats) -> csr_array:
        return from_pairs(self.nodes, self.pairs, weights)

    def dense_laplacian(self, weights: Floats) -> Floats:
        matrix = np.zeros((self.nodes, self.nodes))
        matrix[self.tails, self.heads] = matrix[self.heads, self.tails] = -weights
        np.fill_diagonal(matrix, -matrix.sum(axis=1))
        return matrix

    def squared_differences(self, vectors: Floats, shares: Floats) -> Floats:
        """For each edge, sum_k shares_k (v_k[tail] - v_k[head])^2, the derivative of sum_k shares_k v_k' L v_k.

        `vectors` has a row for each node and a mode on each index of its last axis. Any axis between is summed over.
        """
        shares, vectors = np.broadcast_to(shares, vectors.shape[1:]).ravel(), vectors.reshape(self.nodes, -1)
        if len(self) * len(shares) < self.nodes**2:
            return (vectors[self.tails] - vectors[self.heads]) ** 2 @ shares
        gram = (vectors * shares) @ vectors.T
        return gram.diagonal()[self.tails] + gram.diagonal()[self.heads] - 2 * gram[self.tails, self.heads]

    def is_connected(self) -> bool:
        return not component_labels(self.adjacency(np.ones(len(self)))).any()
