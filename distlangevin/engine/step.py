"""A branch of a rule's step as one compiled program.

The step is cut at each round of messages. Between two cuts, the particles go through in tiles:

    send the round's messages
    for each tile of interior rows:   everything
    for each tile of boundary rows:   the gradients and the noise that do not need the messages
    receive
    for each tile of boundary rows:   the rest

A tile of long states takes the gradients and the noise first, and then goes through the rest in segments of its rows.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.comm.ledger import GRADIENTS, tally
from distlangevin.engine.block import Block
from distlangevin.engine.link.link import Link, Message, Round
from distlangevin.engine.passes import Pool, pass_calls
from distlangevin.engine.phases import before_arrival, phases
from distlangevin.engine.segments import LONG_DIM, SEGMENT_BYTES, can_be_cut, end_to_end, in_segments
from distlangevin.engine.settings import STRETCH
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.program import Stage, program
from distlangevin.jit.views import View, rows, scratch, whole
from distlangevin.tracing.nodes import Kind, Node
from distlangevin.tracing.trace import Branch


class Stepper:
    """`programs` holds the addresses of each step's program, and the coefficients hold the numbers that it reads."""

    def __init__(self, block: Block, link: Link) -> None:
        self.block, self.link, self.trace, interior = block, link, block.trace, block.layout.interior
        self.programs = np.zeros((STRETCH, 2), np.int64)
        self._coefficients = np.zeros((len(self.trace.coefficients), STRETCH))
        self._given: dict[Node, Any] = dict(zip(self.trace.coefficients, self._coefficients, strict=True))
        self._given |= {node: self._source(node) for node in self.trace.having(*_SOURCES)}
        self._tiles = Pool(lambda columns: scratch(block.tile, columns, dtype=block.dtype))
        self._boundaries = Pool(lambda columns: rows(block.array(block.count - interior, columns), interior))
        self._arrays = Pool(lambda columns: whole(block.array(block.held, columns)))
        self._early = Pool(lambda columns: scratch(block.tile, columns, dtype=block.dtype))
        self._segments = Pool(lambda _: scratch(SEGMENT_BYTES // block.dtype.itemsize, 1, dtype=block.dtype))
        self._built: dict[int, Call] = {}
        self._constant_rounds: int | None = None
        if self.trace.is_constant and block.job.steps:  # One step stands for all, so nothing needs refilling.
            (branch,), table = self.trace.table(np.zeros(1, np.int64))
            self._coefficients[:], self.programs[:] = table.T, self._build(np.array([branch]))[branch]
            self._constant_rounds = int(self.trace.rounds[branch])
        else:
            self._build(self.trace.branch_numbers(np.arange(min(block.job.steps, STRETCH))))

    def refill(self, start: int, stop: int) -> int:
        """Prepare for some steps, at most STRETCH. Returns how many rounds of messages they have."""
        if self._constant_rounds is not None:
            return (stop - start) * self._constant_rounds
        branches, table = self.trace.table(np.arange(start, stop))
        _put_in_ring(self._coefficients.T, start, table)
        _put_in_ring(self.programs, start, self._build(branches).take(branches, axis=0))
        return int(self.trace.rounds[branches].sum())

    def _build(self, branches: Integers) -> Integers:
        """Compile the branches that are met for the first time, and return the addresses of all."""
        addresses = np.zeros((len(self.trace.branches), 2), np.int64)
        for number in np.flatnonzero(np.bincount(branches)).tolist():
            if number not in self._built:
                self._built[number] = self._program(self.trace.branches[number])
            addresses[number] = self._built[number].addresses
        return addresses

    def _source(self, node: Node) -> Any:
        block = self.block
        if node.kind is Kind.FIELD:
            return block.fields[node.detail].rows
        if node.kind in (Kind.ID, Kind.DEGREE):
            return rows((block.layout.ids if node.kind is Kind.ID else block.degrees()).astype(float)[:, None])
        return node.detail

    def _program(self, branch: Branch) -> Call:
        block, sequence = self.block, phases(branch)
        last_use = {each: phase for phase, nodes in enumerate(sequence) for node in nodes for each in node.inputs}
        last_use |= dict.fromkeys(branch.outputs.values(), len(sequence) - 1)
        self._arrays.reset()
        stored: dict[Node, View] = {}  # the values that a later phase needs
        stages: list[Stage] = []
        for phase, nodes in enumerate(sequence):
            stored |= {node: self._arrays.take(node.columns(block.job.dim)) for node in nodes if last_use[node] > phase}
            stores = self._stores(branch) if phase == len(sequence) - 1 else []
            stages += self.link.around_phase(nodes, self._phase(nodes, stored, stores))
            for node in [node for node in stored if last_use[node] == phase]:
                self._arrays.give_back(stored.pop(node))
        gradients = block.count * len(branch.having(Kind.GRADIENT))
        if gradients and block.objective.evaluations is None:  # otherwise the objective counts its own work
            stages.append(bind(tally, block.channel.ledger.work, GRADIENTS, gradients))
        return program(stages)

    def _stores(self, branch: Branch) -> list[tuple[Node, View]]:
        """The next value of each field that changes or that has two buffers, and where it goes."""
        block = self.block
        return [
            (node, block.fields[name].following.rows)
            for name, node in branch.outputs.items()
            if name in block.sent or not (node.kind is Kind.FIELD and node.detail == name)
        ]

    def _phase(self, nodes: list[Node], stored: dict[Node, View], stores: Sequence[tuple[Node, View]]) -> list[Stage]:
        block, interior = self.block, self.block.layout.interior
        messages = self._messages(nodes, stored)
        trip = (
            self.link.round(list(messages.values())) if messages else Round([], [], _no_coupling, takes_segments=False)
        )
        sources = self._given | {node: view.rows for node, view in stored.items()}

        def couple(node: Node, out: View) -> Call:
            return trip.couple(messages[node.detail.message], node.detail.weights, out)

        early = before_arrival(nodes)
        late = [node for node in nodes if node not in early]
        needed = {each for node in late for each in node.inputs} | {node for node, _ in stores}

        def early_calls(pool: Pool) -> tuple[list[Call], Mapping[Node, Any]]:
            """Compute the early nodes, and keep those that the late ones need in arrays from a pool."""
            pool.reset()
            kept = {n: pool.take(n.columns(block.job.dim)) for n in early if n in needed and n not in sources}
            return pass_calls(block, early, sources | kept, [], couple, self._tiles), sources | kept

        if block.job.dim >= LONG_DIM and trip.takes_segments and can_be_cut(late, [node for node, _ in stores]):
            (inner, of_tile), (overlapped, of_boundary) = early_calls(self._early), early_calls(self._boundaries)
            inner.append(self._in_segments(late, of_tile, stores, couple))
            outer = block.tiles([self._in_segments(late, of_boundary, stores, couple)], interior)
            return [
                *trip.send,
                block.tiles(inner, 0, interior),
                block.tiles(overlapped, interior),
                *trip.receive,
                outer,
            ]
        everything = pass_calls(block, nodes, sources, stores, couple, self._tiles)
        if not (messages and len(block.layout.halo.sources)):  # there is nothing to overlap
            return [*trip.send, *trip.receive, block.tiles(everything)]
        inner_tiles, (overlapped, of_boundary) = block.tiles(everything, 0, interior), early_calls(self._boundaries)
        rest = pass_calls(block, late, of_boundary, stores, couple, self._tiles)
        return [*trip.send, inner_tiles, block.tiles(overlapped, interior), *trip.receive, block.tiles(rest, interior)]

    def _in_segments(
        self,
        nodes: list[Node],
        sources: Mapping[Node, Any],
        stores: Sequence[tuple[Node, View]],
        couple: Callable[[Node, View], Call],
    ) -> Call:
        """A pass over the segments of a tile."""
        block = self.block
        cut = {node: end_to_end(each) if isinstance(each, View) else each for node, each in sources.items()}
        calls = pass_calls(
            block, nodes, cut, [(node, end_to_end(view)) for node, view in stores], couple, self._segments
        )
        return in_segments(calls, block.job.dim, SEGMENT_BYTES // block.dtype.itemsize)

    def _messages(self, nodes: list[Node], stored: dict[Node, View]) -> dict[str, Message]:
        """What a phase's exchanges send. A value goes once, however many of them use it."""
        messages: dict[str, Message] = {}
        for node in nodes:
            if node.kind is Kind.EXCHANGE:
                (value,), (weights, name) = node.inputs, node.detail
                values = self.block.fields[value.detail] if value.kind is Kind.FIELD else stored[value]
                earlier = messages[name].weights if name in messages else ()
                messages[name] = Message(name, values, (*earlier, weights))
        return messages


_SOURCES = Kind.FIELD, Kind.ID, Kind.DEGREE, Kind.ROW, Kind.CONSTANT


def _put_in_ring(ring: np.ndarray, start: int, entries: np.ndarray) -> None:
    """Write the entries of the steps from `start` on. Two slices are much faster than indexing by step."""
    first = start % len(ring)
    head, tail = entries[: len(ring) - first], entries[len(ring) - first :]
    ring[first : first + len(head)], ring[: len(tail)] = head, tail


def _no_coupling(*_: Any) -> Call:
    raise AssertionError("a phase without messages has no exchange to compute")
