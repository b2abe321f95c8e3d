"""Error feedback, as in CHOCO (Koloskova, Stich and Jaggi, 2019).

Every sender has a public copy of each value that it sends, which its listeners hold too. It sends a code for the
change from that copy, both ends add the code to it, and the coupling acts on the copies.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.link.coding import codec_for
from distlangevin.engine.link.link import Message
from distlangevin.engine.link.senders import Senders, Transmission, transmit
from distlangevin.jit.bind import STEP, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage, Tiles
from distlangevin.jit.views import whole


class Copies:
    def __init__(self, block: Block, senders: Senders) -> None:
        self.block, self.senders, dim = block, senders, block.job.dim
        messages = block.trace.messages
        self.public = {name: block.array(senders.held, node.columns(dim)) for name, node in messages.items()}
        self.codecs = {name: codec_for(block, senders, node.width) for name, node in messages.items()}

    def stages(self, messages: Sequence[Message]) -> Transmission:
        """The stages that bring the own senders' copies up to date and send, and those that update the ghosts'."""
        block, senders, saver = self.block, self.senders, self.block.job.communication
        copies = tuple(self.public[message.name] for message in messages)
        before: list[Stage] = []
        speaks = senders.live
        if saver.threshold is not None:
            speaks, values = np.ones(senders.held, bool), tuple(message.values for message in messages)
            limit = saver.threshold, saver.threshold_decay, STEP
            before.append(bind(_who_speaks, values, copies, senders.rows, senders.live, *limit, speaks))
        encoding, decoding, codes = [], [], []
        for message, copy in zip(messages, copies, strict=True):
            codec = self.codecs[message.name]
            codes.append(np.zeros((senders.held, codec.size), np.uint8))
            encoding.append(codec.encoder(speaks, message.values, copy, codes[-1]))
            decoding.append(codec.decoder(speaks, codes[-1], copy))
        start, finish, carried = transmit(
            block, senders, [*map(whole, codes)], None if speaks is senders.live else speaks
        )
        before.append(Tiles(encoding + decoding, 0, senders.owned, block.tile))
        ghosts = Tiles(decoding, senders.owned, senders.held, block.tile)
        return Transmission([*before, *start], [*finish, ghosts], carried)

    def own_rows(self, messages: Sequence[Message]) -> list[Floats]:
        return [self.public[message.name][: self.senders.owned] for message in messages]


@kernel
def _who_speaks(
    values: Any, copies: Any, rows: Integers, live: Flags, threshold: float, decay: float, step: int, speaks: Flags
) -> None:
    limit = (threshold * decay ** float(step)) ** 2
    for sender in range(len(rows)):
        moved = 0.0
        for number in range(len(values)):
            value, copy = values[number], copies[number]
            for a in range(value.shape[1]):
                moved += (value[rows[sender], a] - copy[sender, a]) ** 2
        speaks[sender] = live[sender] and moved > limit
