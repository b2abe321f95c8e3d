"""Two copies of a run that share their noise, batches and link failures, but start a little apart."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.comm.channel import lone_channel
from distlangevin.comm.ledger import ROUNDS
from distlangevin.comm.transfer import row_reader
from distlangevin.engine.settings import MOST_STEPS, Job
from distlangevin.engine.simulation import RootData, Simulation


class Twins:
    """Both live on this rank alone, so they send nothing, and have a ledger of their own."""

    def __init__(self, job: Job, root: RootData, step: int, state: Mapping[str, Floats], offset: Floats) -> None:
        """`state` is all that a checkpoint at `step` would hold. The second copy's positions are moved by `offset`."""
        # They record nothing, and so never meet [stop].
        record = job.record.model_copy(update={"every": MOST_STEPS, "gap": False})
        job = replace(job, steps=MOST_STEPS, record=record, moments=False)
        self.step = step
        self.copies = [_restored(job, root, step, arrays) for arrays in (state, _moved(job, state, offset))]

    def advance(self, steps: int) -> None:
        for copy in self.copies:
            copy.advance(self.step, self.step + steps)
        self.step += steps

    @property
    def rounds(self) -> int:
        """Of messages, that each copy has made."""
        return int(self.copies[0].block.channel.ledger.work[ROUNDS])

    def difference(self) -> Floats:
        """The second copy's positions less the first's."""
        first, second = (copy.positions(self.step) for copy in self.copies)
        return np.asarray(np.subtract(second, first, dtype=float))

    def close(self) -> None:
        for copy in self.copies:
            copy.close()


def _restored(job: Job, root: RootData, step: int, state: Mapping[str, Floats]) -> Simulation:
    simulation = Simulation(lone_channel(), job, root)
    simulation.restore(step, lambda name: row_reader(state[name]))
    return simulation


def _moved(job: Job, state: Mapping[str, Floats], offset: Floats) -> dict[str, Floats]:
    """The other fields move with x as they do at a start, so that the sums which the rule conserves stay the same."""
    here, there = (job.rule.first_state(x, None) for x in (state["x"], state["x"] + offset))
    moved = dict(state)
    for name in here:
        change = np.subtract(there[name], here[name])
        change = change.reshape(-1, 1) if name in job.rule.scalars else change
        moved[name] = (state[name] + change).astype(state[name].dtype)
    return moved
