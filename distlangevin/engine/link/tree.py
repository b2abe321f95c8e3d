"""The link that also gives exact means: sums go up a spanning tree, and the mean comes back down.

Each particle adds its children's sums to its own value in order of their numbers, so the ranks change no bit.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.exchange import exchange
from distlangevin.comm.halo import Halo
from distlangevin.comm.ledger import ROUNDS, Purpose, tally
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Stored
from distlangevin.engine.link.broadcast import BroadcastLink
from distlangevin.engine.link.link import Message, Round, row_bytes
from distlangevin.engine.tree_layout import TreePart
from distlangevin.graphs.graph import Complete
from distlangevin.jit.bind import FIRST, LAST, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, store, width
from distlangevin.jit.program import Stage, Tiles
from distlangevin.jit.views import View, whole
from distlangevin.tracing.nodes import Weights


class TreeLink(BroadcastLink):
    def __init__(self, block: Block, graph: Stored | Complete, tree: TreePart) -> None:
        super().__init__(block, graph)
        self.tree, ids = tree, block.layout.ids
        by_id = np.argsort(ids)
        self.rows = by_id[np.searchsorted(ids, tree.ids, sorter=by_id)].astype(np.uint32)
        self.sums: dict[str, View] = {}

    def round(self, messages: Sequence[Message]) -> Round:
        """Other messages of the round travel beside the first of the tree's."""
        averaged = [message for message in messages if "tree" in message.weights]
        others = [message for message in messages if set(message.weights) != {"tree"}]
        if not averaged:
            return super().round(others)
        gossip = super().round(others) if others else None
        means = {message.name: whole(self.block.array(1, message.values.dim)) for message in averaged}
        send = self._average(averaged, tuple(means.values()))
        if self.block.channel.is_root and self.tree.arcs:
            rounds = self.tree.rounds if gossip is None else self.tree.rounds - 1
            send.append(bind(tally, self.block.channel.ledger.work, ROUNDS, rounds))
            send += self.count_arcs(self.tree.arcs, row_bytes(list(means.values())))

        def couple(message: Message, weights: Weights, out: View) -> Call:
            if gossip is not None and weights != "tree":
                return gossip.couple(message, weights, out)
            return bind(_repeat_row, covering(out.dim), means[message.name], out)

        if gossip is None:
            return Round(send, [], couple, takes_segments=False)
        return replace(gossip, send=[*send, *gossip.send], couple=couple, takes_segments=False)

    def _average(self, messages: Sequence[Message], means: tuple[View, ...]) -> list[Stage]:
        tree, block, values = self.tree, self.block, [message.values for message in messages]
        sums = tuple(self._room_for(message) for message in messages)
        adding = [
            bind(_add_children, covering(own.dim), own, self.rows, tree.starts, tree.children, FIRST, LAST, partial)
            for own, partial in zip(values, sums, strict=True)
        ]
        stages: list[Stage] = []
        done, size = 0, max(block.count, 1)
        for summed, halo in tree.levels:
            stages += [Tiles(adding, done, summed, size), *self._transfer(halo, sums)]
            done = summed
        stages.append(Tiles(adding, done, block.count, size))
        if tree.has_root:
            nodes = float(block.job.nodes)
            stages += [bind(_divide, each, block.count - 1, nodes, out) for each, out in zip(sums, means, strict=True)]
        return [*stages, *self._transfer(tree.arriving, means), *self._transfer(tree.leaving, means)]

    def _room_for(self, message: Message) -> View:
        """All branches of the rule share it."""
        if message.name not in self.sums:
            self.sums[message.name] = whole(self.block.array(self.tree.held, message.values.dim))
        return self.sums[message.name]

    def _transfer(self, halo: Halo, arrays: tuple[View, ...]) -> list[Stage]:
        start, finish = exchange(self.block.channel, halo, arrays, Purpose.HALO, self.block.cleanup)
        return [*start, *finish]


@kernel
def _add_children(
    zero: Any, values: Floats, rows: Integers, starts: Integers, children: Integers, first: int, last: int, sums: Floats
) -> None:
    for i in range(first, last):
        for column in range(0, sums.shape[1], width(zero)):
            total = load(zero, values, rows[i], column)
            for entry in range(starts[i], starts[i + 1]):
                total = total + load(zero, sums, children[entry], column)
            store(total, sums, i, column)


@kernel
def _divide(sums: Floats, row: int, nodes: float, mean: Floats) -> None:
    for a in range(mean.shape[1]):
        mean[0, a] = sums[row, a] / nodes


@kernel
def _repeat_row(zero: Any, row: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for column in range(0, out.shape[1], width(zero)):
            store(load(zero, row, 0, column), out, i, column)
