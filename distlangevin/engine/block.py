"""What one rank holds."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.engine.layout import Layout, Stored
from distlangevin.engine.settings import Job
from distlangevin.engine.tree_layout import TreePart
from distlangevin.jit.bind import Call
from distlangevin.jit.program import Tiles, tile_rows
from distlangevin.jit.views import View, aligned, scratch, whole
from distlangevin.objectives.objective import Objective
from distlangevin.tracing.nodes import VECTOR, Kind


class Saved(NamedTuple):
    """An array that a checkpoint must keep. Its first rows are this rank's own, and any others belong to ghosts."""

    array: Floats
    owned: int
    counts: Integers | None = None  # how many rows each particle has, if not one

    @property
    def rows(self) -> Floats:
        return self.array[: self.owned]


class Block:
    """A rank's particles: their fields, their part of the graph and their shards."""

    def __init__(
        self, channel: Channel, job: Job, layout: Layout, objective: Objective, tree: TreePart | None = None
    ) -> None:
        self.tree = tree  # only if the rule takes exact means
        self.channel, self.job, self.layout, self.objective = channel, job, layout, objective
        self.count, self.held = len(layout.ids), len(layout.ids) + len(layout.ghosts)
        self.cleanup, self.trace, self.dtype = ExitStack(), job.trace(), np.dtype(job.dtype)
        parts = objective, objective.regulariser or objective, job.communication, self.trace
        tile = tile_rows(job.dim, compiled=all(part.compiled for part in parts))
        # A last tile of only a few rows would be all overhead, so a block of about one tile is not cut.
        self.tile = tile if self.count > 1.5 * tile else max(1, self.count)
        self.sent = {node.detail for node in self.trace.messages.values() if node.kind is Kind.FIELD}
        if job.network is not None and job.network.asynchronous:
            self.sent = set()  # neighbours read the messages that were sent, and never the fields
        self.fields = {name: self._field(name, width) for name, width in job.rule.widths.items()}
        self.x = self.fields["x"]

    def _field(self, name: str, width: int) -> View:
        columns = self.job.dim if width == VECTOR else 1
        if name in self.sent:  # neighbours read it while its next values are written, so it has two buffers
            return View(self.array(self.held, columns), self.array(self.held, columns))
        return whole(self.array(self.held if name == "x" else self.count, columns))

    def array(self, rows: int, columns: int) -> Floats:
        """Zeros in the precision of the states."""
        return aligned(rows, columns, dtype=self.dtype)

    def scratch(self) -> View:
        """Room for a tile of doubles."""
        return scratch(self.tile, self.job.dim)

    def tiles(self, calls: list[Call], first: int = 0, last: int | None = None) -> Tiles:
        return Tiles(calls, first, self.count if last is None else last, self.tile)

    def degrees(self) -> Integers:
        """How many other particles each of ours ever hears."""
        graph = self.layout.graph
        if not isinstance(graph, Stored):
            return np.full(self.count, self.job.nodes - 1)
        listeners = np.arange(self.count).repeat(np.diff(graph.rows.starts))
        if graph.layers is not None:  # a pair may be linked in several layers
            listeners = np.unique(listeners * self.held + graph.rows.columns) // self.held
        return np.bincount(listeners, minlength=self.count)
