"""Rounding a relaxed choice of edges to a real one: greedy growth, then swaps, from several starts."""

from math import ceil

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.design.edges import EdgeList
from distlangevin.design.modes import LaplacianModes

STARTS = 12
SHORTLIST = 4  # The number of replacements that are tried for an edge that is taken out.
GROWTH_ROUNDS = 40
DENSE_SOLVES = 3_000  # The number of eigenvalue problems that the swaps may solve on a small graph.
SPARSE_SOLVES = 400


class EdgeSearch:
    """Chooses `count` of the `optional` edges. All the others are always there."""

    def __init__(self, edges: EdgeList, weights: Floats, optional: Flags, count: int) -> None:
        self.edges, self.weights, self.optional = edges, weights, optional
        self.total = count + int((~optional).sum())
        self.modes = LaplacianModes(edges)
        self.solves_left = DENSE_SOLVES if edges.nodes <= 150 else SPARSE_SOLVES

    def best(self, relaxed: Floats) -> Flags:
        """The edges with the largest lambda2 found. `relaxed` says how much of each the relaxation took."""
        if self.total == len(self.edges):
            return np.ones(self.total, dtype=bool)
        random = np.random.default_rng(0)
        starts = [self._grown(self._spanning(relaxed)), self._rounded(relaxed)]
        starts.sort(key=self._lambda2, reverse=True)
        found = [self._improved(start) for start in starts]
        while self.solves_left > 0 and len(found) < STARTS:
            drawn = (relaxed + 0.1 * relaxed.mean()) / random.exponential(size=len(relaxed))
            found.append(self._improved(self._rounded(drawn)))
        _, chosen = max(found, key=lambda entry: entry[0])
        return chosen

    def _lambda2(self, chosen: Flags) -> float:
        return self.modes.rough_lambda2(self.weights * chosen)

    def _order(self, priority: Floats) -> Integers:
        """The fixed edges first, and then the optional ones by falling priority."""
        return np.lexsort((-priority, self.optional))

    def _spanning(self, priority: Floats) -> Flags:
        """The fixed edges, and the fewest others that connect the graph."""
        from scipy.sparse.csgraph import minimum_spanning_tree

        order = self._order(priority)
        tree = minimum_spanning_tree(self.edges[order].adjacency(np.arange(1, len(order) + 1, dtype=float)))
        chosen = ~self.optional
        chosen[order[tree.data.astype(np.int64) - 1]] = True
        return chosen

    def _rounded(self, priority: Floats) -> Flags:
        chosen, order = self._spanning(priority), self._order(priority)
        chosen[order[~chosen[order]][: self.total - chosen.sum()]] = True
        return chosen

    def _grown(self, chosen: Flags) -> Flags:
        for rounds_left in range(GROWTH_ROUNDS, 0, -1):
            if batch := ceil((self.total - int(chosen.sum())) / rounds_left):
                chosen[self._most_useful(chosen)[:batch]] = True
        return chosen

    def _most_useful(self, chosen: Flags) -> Integers:
        """The absent edges, by how much each would lower sum 1/(lambda - t), for a t just below lambda2.

        Unlike the Fiedler vector alone, this sees the eigenvalues that would take over from lambda2.
        """
        values, vectors = self.modes(self.weights * chosen)
        nearness = 1 / (values - 0.9 * values[0] + 0.01 * values[:2].mean())
        first, second = (self.weights * self.edges.squared_differences(vectors, nearness**power) for power in (1, 2))
        absent = np.flatnonzero(~chosen)
        return absent[np.argsort(-(second / (1 + first))[absent], kind="stable")]

    def _improved(self, chosen: Flags) -> tuple[float, Flags]:
        value = self._lambda2(chosen)
        while better := self._swapped(chosen, value):
            value, chosen = better
        return value, chosen

    def _swapped(self, chosen: Flags, value: float) -> tuple[float, Flags] | None:
        """The first exchange of one edge for another that raises lambda2."""
        values, vectors = self.modes(self.weights * chosen)
        importance = self.weights * self.edges.squared_differences(vectors, (values[0] / values) ** 4)
        present = np.flatnonzero(chosen & self.optional)
        for leaving in present[np.argsort(importance[present], kind="stable")]:
            if self.solves_left <= 0:
                break
            self.solves_left -= 1 + SHORTLIST
            rest = chosen.copy()
            rest[leaving] = False
            useful = self._most_useful(rest)
            for joining in useful[useful != leaving][:SHORTLIST]:
                trial = rest.copy()
                trial[joining] = True
                if (reached := self._lambda2(trial)) > value * (1 + 1e-9):
                    return reached, trial
        return None
