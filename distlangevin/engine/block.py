"""What one rank holds."""

from contextlib import ExitStack

from distlangevin.comm.channel import Channel
from distlangevin.engine.layout import Layout
from distlangevin.engine.settings import Job
from distlangevin.jit.bind import Call
from distlangevin.jit.kernel import is_compilable
from distlangevin.jit.program import Tiles, tile_rows
from distlangevin.jit.views import View, aligned, scratch, whole
from distlangevin.objectives.objective import Objective


class Block:
    """A rank's particles: their fields, their part of the graph and their shards."""

    def __init__(self, channel: Channel, job: Job, layout: Layout, objective: Objective) -> None:
        self.channel, self.job, self.layout, self.objective = channel, job, layout, objective
        self.count, self.cleanup, rule = len(layout.ids), ExitStack(), job.rule
        compiled = objective.compiled and is_compilable(rule.update)
        tile = tile_rows(job.dim, compiled)
        self.tile = tile if self.count > 1.5 * tile else max(1, self.count)  # a sliver of a tile is all overhead
        self.held = self.count + len(layout.ghosts)
        # Neighbours read a sent field while its next values are written, so it has two buffers.
        self.fields = {name: View(aligned(self.held, job.dim), aligned(self.held, job.dim)) for name in rule.sent}
        self.fields |= {name: whole(aligned(self.held if name == "x" else self.count, job.dim)) for name in rule.kept}
        self.x = self.fields["x"]
        self.sent = tuple(self.fields[name] for name in rule.sent)
        self.kept = tuple(self.fields[name] for name in rule.kept)

    def scratch(self) -> View:
        return scratch(self.tile, self.job.dim)

    def tiles(self, calls: list[Call], first: int = 0, last: int | None = None) -> Tiles:
        return Tiles(calls, first, self.count if last is None else last, self.tile)
