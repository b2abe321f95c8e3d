"""Random graphs that are wired one edge at a time, in compiled loops. Each returns an (edges, 2) array."""

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.jit.bind import bind
from distlangevin.jit.kernel import kernel
from distlangevin.noise import uniform_pair

MAX_DEGREE = 1000  # Looking an edge up scans a node's neighbours, so the time grows with the degree.


def regular_pairs(nodes: int, degree: int, rng: np.random.Generator) -> Integers:
    """Pair the edges' ends at random, then switch away the loops and repeats."""
    ends = rng.permutation(nodes * degree).reshape(-1, 2)
    partners = np.empty(ends.size, np.int32)
    partners[ends] = ends[:, ::-1]
    neighbours = (partners // max(degree, 1)).reshape(nodes, degree)
    bind(_switch, _seed(rng), partners, neighbours)()
    pairs = _listed(neighbours)
    return pairs[pairs[:, 0] < pairs[:, 1]]


def rewired_pairs(nodes: int, degree: int, probability: float, rng: np.random.Generator) -> Integers:
    targets = ((np.arange(nodes)[:, None] + np.arange(1, degree // 2 + 1)) % nodes).astype(np.int32)
    moved = np.flatnonzero(rng.random(targets.size) < probability)
    bind(_rewire, _seed(rng), moved, np.full(nodes, degree), targets)()
    return _listed(targets)


def attached_pairs(nodes: int, attach: int, rng: np.random.Generator) -> Integers:
    """The first newcomer links to all of the `attach` founders."""
    pairs = np.column_stack([np.arange(attach, nodes).repeat(attach), np.tile(np.arange(attach), nodes - attach)])
    bind(_attach, _seed(rng), attach, np.zeros(nodes, np.int64), pairs.reshape(-1))()
    return pairs


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _listed(neighbours: Integers) -> Integers:
    return np.column_stack([np.arange(len(neighbours), dtype=np.int32).repeat(neighbours.shape[1]), neighbours.ravel()])


@kernel
def _pick(seed: int, draw: int, choices: int) -> int:
    return int(uniform_pair(seed, 0, 0, draw >> 32, draw)[0] * choices)


@kernel
def _links(neighbours: Integers, node: int, other: int) -> int:
    count = 0
    for place in range(neighbours.shape[1]):
        count += neighbours[node, place] == other
    return count


@kernel
def _join(partners: Integers, neighbours: Integers, end: int, other: int) -> None:
    degree = neighbours.shape[1]
    partners[end], neighbours[end // degree, end % degree] = other, other // degree
    partners[other], neighbours[other // degree, other % degree] = end, end // degree


@kernel
def _switch(seed: int, partners: Integers, neighbours: Integers) -> None:
    degree, draw = neighbours.shape[1], 0
    for first in range(len(partners)):
        end = first
        # A loop, like a repeat, appears twice among its node's neighbours.
        while _links(neighbours, end // degree, partners[end] // degree) > 1:
            other, draw = _pick(seed, draw, len(partners)), draw + 1
            if other // degree != end // degree and not _links(neighbours, end // degree, other // degree):
                freed, other_freed = partners[end], partners[other]
                _join(partners, neighbours, end, other)
                _join(partners, neighbours, freed, other_freed)
                end = freed  # Only this second edge can be a loop or a repeat.


@kernel
def _rewire(seed: int, moved: Integers, degrees: Integers, targets: Integers) -> None:
    (nodes, half), draw = targets.shape, 0
    for edge in moved:
        node, place = edge // half, edge % half
        while degrees[node] < nodes - 1:  # A node that is linked to all has nowhere to move an edge to.
            other, draw = _pick(seed, draw, nodes), draw + 1
            if other != node and not _links(targets, node, other) and not _links(targets, other, node):
                degrees[targets[node, place]] -= 1
                degrees[other] += 1
                targets[node, place] = other
                break


@kernel
def _attach(seed: int, attach: int, chosen_by: Integers, ends: Integers) -> None:
    draw = 0
    for edge in range(attach, len(ends) // 2):
        node, earlier = ends[2 * edge], 2 * (edge - edge % attach)
        while True:  # A node holds as many of the earlier ends as its degree, so the choice is in proportion to it.
            other, draw = ends[_pick(seed, draw, earlier)], draw + 1
            if chosen_by[other] != node:
                break
        ends[2 * edge + 1], chosen_by[other] = other, node
