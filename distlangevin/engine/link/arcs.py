"""The arcs that touch a rank's particles, as one list."""

from functools import cached_property

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.layout import Layout, Stored
from distlangevin.tracing.nodes import Weights


class Arcs:
    """First come the arcs into the rank's particles, row by row. Those from its particles to other ranks' follow."""

    def __init__(self, layout: Layout, graph: Stored) -> None:
        self.layout, self.graph = layout, graph
        self.incoming = len(graph.rows.columns)
        self.count = self.incoming + len(graph.outgoing.slots)

    @cached_property
    def speaker_rows(self) -> Integers:
        """The row, own or ghost, that holds each arc's speaker."""
        return np.append(self.graph.rows.columns, self.layout.halo.slots[self.graph.outgoing.slots]).astype(np.uint32)

    @property
    def speakers(self) -> Integers:
        return np.append(self.layout.ids, self.layout.ghosts)[self.speaker_rows]

    @property
    def listeners(self) -> Integers:
        own = self.layout.ids.repeat(np.diff(self.graph.rows.starts))
        return np.append(own, self.graph.outgoing.listeners).astype(np.uint32)

    @property
    def layers(self) -> Integers:
        if self.graph.layers is None:
            return np.zeros(self.count, np.uint32)
        return np.append(self.graph.layers, self.graph.outgoing.layers)

    def out_degrees(self) -> Integers:
        """How many arcs leave each of the rank's particles."""
        owned = len(self.layout.ids)
        return np.bincount(self.speaker_rows, minlength=owned)[:owned]

    def weights(self, kind: Weights) -> Floats:
        graph = self.graph
        if kind == "push":
            assert graph.shares is not None
            return np.append(graph.shares, graph.outgoing.shares)
        if kind == "unit" or graph.rows.weights is None:
            return np.full(self.count, 1.0 if kind == "unit" else graph.rows.scale)
        return np.append(graph.rows.weights, graph.outgoing.weights)
