"""The shape of the cloud of particles: its diameter, and how many clusters it has."""

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.cells import Cells, empty_cells, nearby, sort_into_cells, squared_distance, squared_limits
from distlangevin.jit.bind import bind
from distlangevin.jit.kernel import kernel


class Cloud:
    """Measures whatever is put into `points`."""

    def __init__(self, nodes: int, dim: int, cluster_distance: float | None) -> None:
        self.points = np.zeros((nodes, dim))
        self._outermost, self._radii, self._widest = np.zeros((nodes, dim)), np.zeros(nodes), np.zeros(1)
        self._span = bind(_widest_pair, self._outermost, self._radii, self._widest)
        if cluster_distance is not None:
            cells, limit = empty_cells(nodes, cluster_distance), squared_limits(np.array(cluster_distance))
            order = np.arange(nodes, dtype=np.uint32)
            unseen, stack = np.zeros_like(cells.starts), np.zeros(nodes, np.uint32)
            self._count = bind(_count_clusters, cells, self.points, float(limit), order, unseen, stack)

    def diameter(self) -> float:
        centre = (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        radii = np.linalg.norm(self.points - centre, axis=1)
        order = np.argsort(-radii)
        self._outermost[:], self._radii[:] = self.points[order], radii[order]
        self._span()
        return float(self._widest[0])

    def clusters(self) -> int:
        return self._count()


@kernel
def _widest_pair(points: Floats, radii: Floats, out: Floats) -> None:
    """Points come outermost first. Two cannot be farther apart than the sum of their radii."""
    widest = 0.0
    for i in range(len(points)):
        for j in range(i):
            if radii[i] + radii[j] <= widest:
                break
            widest = max(widest, np.sqrt(squared_distance(points, i, j, points.shape[1])))
    out[0] = widest


@kernel
def _count_clusters(cells: Cells, x: Floats, limit: float, order: Integers, unseen: Integers, stack: Integers) -> int:
    """Flood fill. A point leaves its cell once reached, so a collapsed cloud costs O(N)."""
    count, members, clusters = sort_into_cells(cells, x, x.shape[1], order), cells.members, 0
    for cell in range(count):
        unseen[cell] = cells.starts[cell]
    for cell in range(count):
        while unseen[cell] < cells.starts[cell + 1]:
            clusters, stack[0], height = clusters + 1, members[unseen[cell]], 1
            unseen[cell] += 1
            while height:
                height -= 1
                i = stack[height]
                for run in range(nearby(cells, np.int64(cells.homes[i]))):
                    for other in range(cells.runs[run, 0], cells.runs[run, 1]):
                        for place in range(unseen[other], cells.starts[other + 1]):
                            if squared_distance(x, i, members[place], x.shape[1]) <= limit:
                                stack[height], members[place] = members[place], members[unseen[other]]
                                height += 1
                                unseen[other] += 1
    return clusters
