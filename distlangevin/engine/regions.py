"""Repartitioning a radius graph as its particles move, so that each rank keeps one region of space."""

import numpy as np

from distlangevin.comm.ledger import HALO_STATES, Purpose
from distlangevin.engine.simulation import Simulation
from distlangevin.graphs.partition import coordinate_bisection

REVIEW_EVERY = 200  # steps
FEWEST_PARTICLES = 1000  # per rank; with fewer, the states that cross cost little anyway
LEAST_MOVED_SHARE = 0.02  # the share of particles that must have left their owner's region


def redrawn(simulation: Simulation, step: int) -> Simulation:
    """Collective. Root cuts space anew from the positions, and states move straight to their new owners."""
    block, root, state = simulation.block, simulation.root, simulation.state(step)
    if any(saved.counts is not None for saved in state.values()):
        return simulation  # Moving a table with a row for each datum would cost more than repartitioning saves.
    channel, positions = block.channel, simulation.transfer.gather(simulation.positions(step), Purpose.DISCOVERY)
    worthwhile = False
    if root is not None:
        owners = coordinate_bisection(positions, channel.size)
        worthwhile, root = bool(np.mean(owners != root.owners) > LEAST_MOVED_SHARE), root._replace(owners=owners)
    if not channel.broadcast(worthwhile, Purpose.DISCOVERY):
        return simulation
    new_owners = np.zeros((block.count, 1))
    simulation.transfer.scatter(
        root.owners[:, None].astype(float) if root else new_owners, new_owners, Purpose.DISCOVERY
    )
    moved = Simulation(channel, block.job, root, Purpose.DISCOVERY)
    rows = np.column_stack([block.layout.ids, *(saved.rows for saved in state.values())])
    leaving = {peer: rows[new_owners[:, 0] == peer] for peer in range(channel.size) if peer != channel.rank}
    arriving = [data.view(float).reshape(-1, rows.shape[1]) for data in channel.trade(leaving, Purpose.DISCOVERY)]
    channel.ledger.work[HALO_STATES] += sum(map(len, leaving.values()))
    rows = np.concatenate([rows[new_owners[:, 0] == channel.rank], *arriving])
    rows, column = rows[rows[:, 0].argsort()], 1
    for saved in moved.state(step).values():
        saved.rows[:] = rows[:, column : column + saved.rows.shape[1]]
        column += saved.rows.shape[1]
    simulation.close()
    return moved
