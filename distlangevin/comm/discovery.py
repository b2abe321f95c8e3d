"""Finding the ghosts of a radius graph: the other ranks' particles that may lie within the radius of ours."""

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.comm.ledger import HALO_STATES, Purpose
from distlangevin.jit.bind import bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View


class Discovery:
    """Each step, ranks trade bounding boxes; two whose boxes are in reach trade the states near the other's."""

    def __init__(
        self, channel: Channel, peers: list[int], ids: Integers, fields: tuple[View, ...], reach: float
    ) -> None:
        self.channel, self.peers, self.ids, self.fields = channel, peers, ids, fields
        dim = fields[0].dim
        self.limit = (reach * (1 + 1e-9)) ** 2  # rounding must never hide a neighbour
        self.record = np.dtype(
            [("id", np.uint32), *((str(n), field.even.dtype, (field.dim,)) for n, field in enumerate(fields))]
        )
        self.box, self.theirs, self.chosen = (np.zeros((2, dim)), np.zeros((2, dim)), np.zeros(len(ids), np.int64))
        self.measure = bind(_bounding_box, fields[0], len(ids), self.box)
        self.choose = bind(_near_box, fields[0], self.theirs, self.limit, self.chosen)

    def __call__(self, step: int) -> np.ndarray:
        """The ghosts of this step, as records of `id` and of each field under its number."""
        self.measure(step)
        boxes = self.channel.trade(dict.fromkeys(self.peers, self.box), Purpose.DISCOVERY)
        outgoing = {}
        for peer, box in zip(self.peers, boxes, strict=True):
            self.theirs[:] = box.view(float).reshape(2, -1)
            gaps = np.maximum(np.maximum(self.box[0] - self.theirs[1], self.theirs[0] - self.box[1]), 0)
            if np.hypot.reduce(gaps) > self.limit**0.5:  # both ranks compute these same numbers
                continue
            rows = self.chosen[: self.choose(step)]
            outgoing[peer] = records = np.empty(len(rows), self.record)
            records["id"] = self.ids[rows]
            for number, field in enumerate(self.fields):
                records[str(number)] = field.at(step)[rows]
            self.channel.ledger.work[HALO_STATES] += len(rows)
        incoming = self.channel.trade(outgoing, Purpose.HALO)
        return np.concatenate([np.empty(0, np.uint8), *incoming]).view(self.record)


@kernel
def _bounding_box(x: Floats, count: int, box: Floats) -> None:
    for a in range(x.shape[1]):
        low, high = 1e300, -1e300
        for i in range(count):
            low = x[i, a] if x[i, a] < low else low
            high = x[i, a] if x[i, a] > high else high
        box[0, a], box[1, a] = max(low, -1e300), min(high, 1e300)


@kernel
def _near_box(x: Floats, box: Floats, limit: float, chosen: Integers) -> int:
    count = 0
    for i in range(len(chosen)):
        squared = 0.0
        for a in range(x.shape[1]):
            squared += max(box[0, a] - x[i, a], x[i, a] - box[1, a], 0.0) ** 2
        chosen[count] = i
        count += squared <= limit
    return count
