"""Arrival times on a radius graph. Root finds the edges once more, so that the method's messages stay as they are."""

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Block
from distlangevin.engine.cells import squared_distance, squared_limits
from distlangevin.engine.link.gate import Failures, is_up
from distlangevin.graphs.graph import Radius
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.kernel import kernel

FARTHEST = 1e100  # a run with a coordinate beyond this has diverged, and its squared distances would overflow


def radius_arrivals(
    block: Block, graph: Radius, transfer: Transfer, travel: float, times: Floats, arrivals: Floats
) -> Call:
    from scipy.spatial import KDTree

    kernel_of_distance, failures = (squared_limits(graph.radii), np.append(graph.values, 0.0)), Failures.of(block.job)

    def find(x: Floats, step: int) -> None:
        table = transfer.gather(np.column_stack([x[: block.count], times]), Purpose.CLOCK)
        points, sent, found = table[:, :-1].copy(), table[:, -1].copy(), np.zeros(len(table))
        if block.channel.is_root and np.abs(points).max() < FARTHEST:
            pairs = KDTree(points).query_pairs(graph.radii[-1] * (1 + 1e-9), output_type="ndarray")
            bind(_over_pairs, pairs, points, *kernel_of_distance, failures, step, travel, sent, found)()
        transfer.scatter(found[:, None], arrivals[:, None], Purpose.CLOCK)

    return bind(find, block.x, STEP)


@kernel
def _over_pairs(
    pairs: Integers,
    points: Floats,
    limits: Floats,
    weights: Floats,
    failures: Failures,
    step: int,
    travel: float,
    sent: Floats,
    out: Floats,
) -> None:
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        squared, piece = squared_distance(points, i, j, points.shape[1]), 0
        for limit in limits:
            piece += squared > limit
        if weights[piece] != 0 and is_up(failures, step, i, j):
            out[i], out[j] = max(out[i], sent[j] + travel), max(out[j], sent[i] + travel)
