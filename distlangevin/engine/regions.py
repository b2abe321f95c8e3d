"""Keeping ownership regional as the particles of a radius graph move."""

import numpy as np

from distlangevin.comm.ledger import HALO_STATES, Purpose
from distlangevin.engine.simulation import Simulation
from distlangevin.graphs.partition import coordinate_bisection

REVIEW_EVERY = 200  # steps
FEWEST_PARTICLES = 1000  # per rank; with fewer, the states that cross cost little anyway
STRAYS = 0.02  # the share of particles that must have left their owner's region


def redrawn(simulation: Simulation, step: int) -> Simulation:
    """Collective. Root cuts space anew from the positions, and states move straight to their new owners."""
    block = simulation.block
    channel, job, fields = block.channel, block.job, simulation.fields(step)
    positions, whole = simulation.transfer.whole(fields["x"], Purpose.DISCOVERY), simulation.whole
    worthwhile = False
    if whole is not None:
        owners = coordinate_bisection(positions, channel.size)
        worthwhile, whole = bool(np.mean(owners != whole[2]) > STRAYS), (*whole[:2], owners)
    if not channel.broadcast(worthwhile, Purpose.DISCOVERY):
        return simulation
    homes = np.zeros((block.count, 1))
    simulation.transfer.scatter(whole[2][:, None].astype(float) if whole else homes, homes, Purpose.DISCOVERY)
    moved = Simulation(channel, job, whole, Purpose.DISCOVERY)
    rows = np.column_stack([block.layout.ids, *fields.values()])
    leaving = {peer: rows[homes[:, 0] == peer] for peer in range(channel.size) if peer != channel.rank}
    arriving = [data.view(float).reshape(-1, rows.shape[1]) for data in channel.trade(leaving, Purpose.DISCOVERY)]
    channel.ledger.work[HALO_STATES] += sum(map(len, leaving.values()))
    rows = np.concatenate([rows[homes[:, 0] == channel.rank], *arriving])
    parts = np.split(rows[rows[:, 0].argsort(), 1:], len(fields), axis=1)
    for field, part in zip(moved.fields(step).values(), parts, strict=True):
        field[:] = part
    simulation.close()
    return moved
