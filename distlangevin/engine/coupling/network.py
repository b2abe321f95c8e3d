"""What a step needs from the graph."""

from collections.abc import Callable
from dataclasses import dataclass, field

from distlangevin.arrays import Integers
from distlangevin.comm.ledger import EDGE_MESSAGES
from distlangevin.jit.bind import Call
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View


@dataclass
class Network:
    send: list[Stage]  # after these, the interior rows can be coupled
    receive: list[Stage]  # and after these, the rest
    couple: list[Call]  # on a tile, these fill `coupling`
    coupling: tuple[View, ...]  # L times each sent field
    refill: Callable[[int, int], None] = lambda start, stop: None  # prepares for a stretch of steps
    memory: dict[str, View] = field(default_factory=dict)  # state of its own, which a checkpoint must keep


@kernel
def tally(work: Integers, pairs: int) -> None:
    work[EDGE_MESSAGES] += pairs
