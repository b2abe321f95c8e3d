"""The Base-(k+1) graph of Takezawa, Sato, Bao, Niwa and Yamada (2023), which averages exactly for any node count.

Each function here takes `members`, an array with one row for each set of nodes that is to be averaged. The sets have
one size, and are averaged side by side in the same rounds.
"""

from functools import cache
from math import log
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Integers
from distlangevin.graphs.adjacency import check_size, from_pairs
from distlangevin.graphs.graph import Graph, Scheduled
from distlangevin.graphs.sections import GraphSection, Rules, nodes_key
from distlangevin.section import key

MAX_DEGREE = 1_000


class EqualEdges(NamedTuple):
    """Edges that have one weight."""

    pairs: Integers
    weight: float


Round = list[EqualEdges]


class BaseCycle(GraphSection):
    """The Base-(k+1) graph: a cycle of undirected graphs of degree at most k, one for each round of messages.

    One pass gives every particle the exact mean, for any N, in at most 2 log_{k+1}(N) + 2 rounds.
    """

    kind: ClassVar[str] = "base"
    nodes: int = nodes_key()
    degree: int = key("k: the most neighbours that a particle has in one round.", 1, ge=1, le=MAX_DEGREE)

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        base = max(2, min(self.degree + 1, self.nodes))
        most_rounds = 2 * log(self.nodes, base) + 2
        check_size(self.nodes, most_rounds * self.nodes * (base - 1) / 2)
        layers = tuple(adjacency_of(self.nodes, edges) for edges in base_rounds(self.nodes, base))
        return Scheduled(layers or (csr_array((1, 1)),), "cycle"), self


def adjacency_of(nodes: int, edges: Round) -> csr_array:
    pairs = np.concatenate([part.pairs for part in edges])
    weights = np.concatenate([np.full(len(part.pairs), part.weight) for part in edges])
    return from_pairs(nodes, pairs, weights)


def base_rounds(nodes: int, base: int) -> list[Round]:
    """The shorter of two cycles: the simple one on all nodes, or one that first takes out the small factors of N."""
    rough = nodes  # This becomes the part of N that has no factor up to the base.
    for factor in range(2, base + 1):
        while rough % factor == 0:
            rough //= factor
    ids = np.arange(nodes, dtype=np.int32)
    table = ids.reshape(-1, rough)
    factored = simple_rounds(table, base) + hypercube_rounds(table.T, base)
    if rough in (1, nodes):
        return factored
    return min(factored, simple_rounds(ids[None], base), key=len)


@cache
def fewest_factors(number: int, base: int) -> tuple[int, ...] | None:
    """The fewest factors, none above the base, whose product is the number. It is None if there are none."""
    if number == 1:
        return ()
    choices = [
        (factor, *others)
        for factor in range(2, min(base, number) + 1)
        if number % factor == 0 and (others := fewest_factors(number // factor, base)) is not None
    ]
    return min(choices, key=len, default=None)


def cliques(members: Integers) -> EqualEdges:
    """The complete graph on each row, with the weight that averages the row in one round."""
    size = members.shape[1]
    first, second = np.triu_indices(size, 1)
    return EqualEdges(np.column_stack([members[:, first].ravel(), members[:, second].ravel()]), 1 / size)


def hypercube_rounds(members: Integers, base: int) -> list[Round]:
    """The paper's hyper-hypercube: lay each set out as a box with no side above the base, and average axis by axis."""
    sides = fewest_factors(members.shape[1], base)
    assert sides is not None
    boxes = members.reshape(len(members), *sides)
    return [[cliques(np.moveaxis(boxes, axis, -1).reshape(-1, side))] for axis, side in enumerate(sides, start=1)]


def digit_groups(members: Integers, base: int) -> list[Integers]:
    """One group for each non-zero digit of the sets' size in this base, the largest first.

    The digit a in place p gives a group of a blocks with base^p nodes each. Its axes are set, block and node.
    """
    groups = []
    block_size = 1
    while block_size * base <= members.shape[1]:
        block_size *= base
    while members.shape[1]:
        if digit := members.shape[1] // block_size:
            group, members = np.split(members, [digit * block_size], axis=1)
            groups.append(group.reshape(len(group), digit, block_size))
        block_size //= base
    return groups


def simple_rounds(members: Integers, base: int) -> list[Round]:
    """The paper's Simple Base-(k+1) graph.

    First each group averages by itself. Then, group by group, the nodes of all later groups exchange with each block
    of the group, at the weight that gives every block the overall mean. Last, each block averages by itself.
    """
    if fewest_factors(members.shape[1], base) is not None:
        return hypercube_rounds(members, base)
    groups = digit_groups(members, base)
    within_group = [hypercube_rounds(group.reshape(len(group), -1), base) for group in groups]
    within_blocks = [hypercube_rounds(group.reshape(-1, group.shape[2]), base) for group in groups]

    # The first group is the largest, so it sets the length. The others repeat their rounds rather than wait.
    first_exchange = len(within_group[0])
    rounds: list[Round] = [[] for _ in range(first_exchange + 1 + len(within_blocks[0]))]
    for place, group in enumerate(groups):
        repeat_over(rounds[:first_exchange], within_group[place])
        turn = first_exchange + place
        if later := [other.reshape(len(other), -1) for other in groups[place + 1 :]]:
            rounds[turn] += exchange(group, np.concatenate(later, axis=1), base)
            turn += 1
        repeat_over(rounds[turn:], within_blocks[place] or within_group[place])
    return rounds


def repeat_over(rounds: list[Round], cycle: list[Round]) -> None:
    """Add the edges of a cycle to some rounds, starting it again whenever it ends."""
    if cycle:
        for number, edges in enumerate(rounds):
            edges += cycle[number % len(cycle)]


def exchange(group: Integers, later: Integers, base: int) -> Round:
    """Link each node of the later groups to one node in every block of this group."""
    sets, blocks, block_size = group.shape
    partners, idle = np.split(group, [later.shape[1]], axis=2)
    pairs = np.stack(np.broadcast_arrays(partners, later[:, None]), axis=-1).reshape(-1, 2)
    across = EqualEdges(pairs, block_size / (blocks * block_size + later.shape[1]))

    # Exact averaging does not need the idle nodes, but gradient steps pull them apart, so they average in cliques.
    idle = idle.reshape(sets, -1)
    filled, left_over = np.split(idle, [idle.shape[1] // base * base], axis=1)
    edges = [across, cliques(filled.reshape(-1, base))]
    if left_over.shape[1] > 1:
        edges.append(cliques(left_over))
    return edges
