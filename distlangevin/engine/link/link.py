"""What a step needs from the graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.comm.halo import Halo
from distlangevin.comm.ledger import EDGE_BYTES, EDGE_MESSAGES, ROUNDS, tally
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.link.gate import Gate
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View
from distlangevin.tracing.nodes import Node, Weights


class Message(NamedTuple):
    """A value that travels in a round."""

    name: str
    values: View  # the block's own rows, followed by room for the ghosts'
    weights: tuple[Weights, ...]  # the Laplacians that will be applied to it


class Carried(NamedTuple):
    """Which of the arcs into a rank's particles have had a message, once a round has been received."""

    size: int = 0  # bytes on each
    flags: Flags | None = None  # None if all have
    places: Integers | None = None  # each arc's place among the flags; None if that is its speaker's row


@dataclass
class Round:
    send: list[Stage]  # after these, the interior rows can be coupled
    receive: list[Stage]  # and after these, the rest
    couple: Callable[[Message, Weights, View], Call]  # fills a tile with a Laplacian times the message
    takes_segments: bool = True  # `couple` can also fill a segment of a long row, which it gets as a column
    carried: Carried = field(default_factory=Carried)
    # The arrays that `send` writes and the rest reads, if the link's other rounds write them too.
    rewritten: list[NDArray[Any]] = field(default_factory=list)


class Link(ABC):
    def __init__(self, block: Block, halo: Halo, gate: Gate | None) -> None:
        self.block, self.halo, self.gate = block, halo, gate
        # The state of its own that a checkpoint must keep. The halo describes the rows of these arrays.
        self.memory: dict[str, Saved] = {}
        self.local_memory: dict[str, Saved] = {}  # likewise, but with no rows for ghosts
        # On a simulated network: each particle's clock, and the time at which its latest round had arrived.
        self.times: Floats | None = None
        self.arrivals: Floats | None = None

    @abstractmethod
    def round(self, messages: Sequence[Message]) -> Round:
        """The calls that carry some messages together, and count them."""

    def around_phase(self, nodes: list[Node], stages: list[Stage]) -> list[Stage]:
        """The stages that compute some nodes of a step, with any that the link adds."""
        return stages

    def finish_stretch(self) -> None:  # noqa: B027
        """Collective. Leave no message under way, so that the memory holds all of the link's state."""

    def restored(self) -> None:  # noqa: B027
        """Collective. The memory has just been read from a checkpoint."""

    def count_round(self) -> list[Stage]:
        """Ranks' counts are added up, so only root counts rounds. A graph with no edges has none."""
        channel = self.block.channel
        return [bind(tally, channel.ledger.work, ROUNDS, 1)] if channel.is_root and self.block.layout.linked else []

    def count_arcs(self, arcs: int, size: int) -> list[Stage]:
        """For a round in which the same number of arcs always carry `size` bytes each."""
        work = self.block.channel.ledger.work
        return [bind(tally, work, EDGE_MESSAGES, arcs), bind(tally, work, EDGE_BYTES, arcs * size)]


class WrappedLink(Link):
    """A link that adds something to the rounds of another."""

    def __init__(self, inner: Link) -> None:
        super().__init__(inner.block, inner.halo, inner.gate)
        self.inner, self.memory, self.local_memory = inner, inner.memory, dict(inner.local_memory)
        self.times, self.arrivals = inner.times, inner.arrivals

    def around_phase(self, nodes: list[Node], stages: list[Stage]) -> list[Stage]:
        return self.inner.around_phase(nodes, stages)


def row_bytes(arrays: Sequence[View]) -> int:
    return sum(array.dim * array.even.itemsize for array in arrays)
