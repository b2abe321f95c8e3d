"""Error feedback, as in CHOCO (Koloskova, Stich and Jaggi, 2019).

Every particle has a public copy of each sent field, which its neighbours hold too. It sends a code for the
change from that copy, everyone adds the code to it, and the coupling acts on the copies.
"""

from typing import Any

import numpy as np

from distlangevin.arrays import Bytes, Flags, Floats, Integers
from distlangevin.comm.exchange import Choice
from distlangevin.comm.ledger import EDGE_MESSAGES
from distlangevin.engine.block import Block
from distlangevin.engine.coupling.codecs import Terms, codec
from distlangevin.jit.bind import FIRST, LAST, STEP, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage, Tiles
from distlangevin.jit.views import aligned, whole


class Copies:
    def __init__(self, block: Block, degrees: Integers) -> None:
        job, layout, saver = block.job, block.layout, block.job.communication
        encode, decode, terms, size = codec(saver, job.dim, job.seed)
        self.public = tuple(whole(aligned(block.held, job.dim)) for _ in block.sent)
        self.codes = tuple(whole(np.zeros((block.held, size), np.uint8)) for _ in block.sent)
        ids, speaks = np.append(layout.ids, layout.ghosts), np.ones(block.held, bool)
        self.choice = None
        self.before: list[Stage] = []
        if saver.threshold is not None:
            self.choice = Choice(np.zeros(len(layout.halo.slots), bool), speaks[block.count :], 1)
            limit = saver.threshold, saver.threshold_decay, STEP
            audience = degrees, layout.halo.slots, self.choice.leaving, block.channel.ledger.work
            self.before.append(bind(_who_speaks, block.sent, self.public, *limit, speaks, *audience))
        rows, change = (terms, ids, speaks, STEP, FIRST, LAST), np.zeros(job.dim)
        fields = zip(block.sent, self.public, self.codes, strict=True)
        encoding = [bind(_encode, encode, *rows, *field, change) for field in fields]
        decoding = [bind(_decode, decode, *rows, *field) for field in zip(self.codes, self.public, strict=True)]
        self.before.append(block.tiles(encoding + decoding))
        self.after: list[Stage] = [Tiles(decoding, block.count, block.held, block.held + 1)]


@kernel
def _who_speaks(
    fields: Any,
    copies: Any,
    threshold: float,
    decay: float,
    step: int,
    speaks: Flags,
    degrees: Integers,
    slots: Integers,
    leaving: Flags,
    work: Integers,
) -> None:
    limit = (threshold * decay ** float(step)) ** 2
    for i in range(len(degrees)):
        moved = 0.0
        for number in range(len(fields)):
            field, copy = fields[number], copies[number]
            for a in range(field.shape[1]):
                moved += (field[i, a] - copy[i, a]) ** 2
        speaks[i] = moved > limit
        work[EDGE_MESSAGES] += degrees[i] * speaks[i]
    for slot in range(len(slots)):
        leaving[slot] = speaks[slots[slot]]


@kernel
def _encode(
    encode: Any,
    terms: Terms,
    ids: Integers,
    speaks: Flags,
    step: int,
    first: int,
    last: int,
    field: Floats,
    copies: Floats,
    codes: Bytes,
    change: Floats,
) -> None:
    for i in range(first, last):
        if speaks[i]:
            for a in range(len(change)):
                change[a] = field[i, a] - copies[i, a]
            encode(terms, step, ids[i], change, codes[i])


@kernel
def _decode(
    decode: Any,
    terms: Terms,
    ids: Integers,
    speaks: Flags,
    step: int,
    first: int,
    last: int,
    codes: Bytes,
    copies: Floats,
) -> None:
    for i in range(first, last):
        if speaks[i]:
            decode(terms, step, ids[i], codes[i], copies[i])
