"""What a step needs from the graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from distlangevin.comm.halo import Halo
from distlangevin.comm.ledger import EDGE_BYTES, EDGE_MESSAGES, ROUNDS, tally
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.link.gate import Gate
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View
from distlangevin.tracing.nodes import Weights


class Message(NamedTuple):
    """A value that travels in a round."""

    name: str
    values: View  # the block's own rows, followed by room for the ghosts'
    weights: tuple[Weights, ...]  # the Laplacians that will be applied to it


@dataclass
class Round:
    send: list[Stage]  # after these, the interior rows can be coupled
    receive: list[Stage]  # and after these, the rest
    couple: Callable[[Message, Weights, View], Call]  # fills a tile with a Laplacian times the message
    takes_segments: bool = True  # `couple` can also fill a segment of a long row, which it gets as a column


class Link(ABC):
    def __init__(self, block: Block, halo: Halo, gate: Gate | None) -> None:
        self.block, self.halo, self.gate = block, halo, gate
        # The state of its own that a checkpoint must keep. The halo describes the rows of these arrays.
        self.memory: dict[str, Saved] = {}

    @abstractmethod
    def round(self, messages: Sequence[Message]) -> Round:
        """The calls that carry some messages together, and count them."""

    def count_round(self) -> list[Stage]:
        """Ranks' counts are added up, so only root counts rounds. A graph with no edges has none."""
        channel = self.block.channel
        return [bind(tally, channel.ledger.work, ROUNDS, 1)] if channel.is_root and self.block.layout.linked else []

    def count_arcs(self, arcs: int, size: int) -> list[Stage]:
        """For a round in which the same number of arcs always carry `size` bytes each."""
        work = self.block.channel.ledger.work
        return [bind(tally, work, EDGE_MESSAGES, arcs), bind(tally, work, EDGE_BYTES, arcs * size)]


def row_bytes(arrays: Sequence[View]) -> int:
    return sum(array.dim * array.even.itemsize for array in arrays)
