"""The time model of a run's clock, applied to all nodes at once and without running any step."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.engine.network import recursion
from distlangevin.engine.network.model import ArcTimes, NetworkModel, TreeTimes
from distlangevin.engine.network.recursion import Jitter, Work
from distlangevin.engine.phases import phases
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.program import program
from distlangevin.jit.views import copy_rows
from distlangevin.problem.network import batch_shares
from distlangevin.problem.problem import Problem
from distlangevin.theory.costs.traffic import numbers_sent
from distlangevin.tracing.trace import Branch, Trace

# Past either of these limits, the time is extrapolated.
MOST_STEPS, MOST_VISITS = 100_000, 500_000_000
FEWEST_STEPS = 16
CHUNK = 1024


class Layer(NamedTuple):
    """The links of a round."""

    arcs: csr_array | None  # entry (i, j) is the arc from j to i; None for all pairs
    model: NetworkModel
    mean: NetworkModel | None = None  # the links of an exact mean, if they are not the same

    def times(self, size: float) -> ArcTimes:
        if self.arcs is None or self.model.uniform_links:
            return self.model.arc_times(np.zeros(0, int), np.zeros(0, int), size)
        entries = self.arcs.tocoo()
        return self.model.arc_times(entries.row, entries.col, size)


class Phase(NamedTuple):
    work: Work
    arcs: csr_array | None = None
    times: ArcTimes | None = None  # None if nothing is sent to neighbours
    tree: TreeTimes | None = None  # None if no exact mean is taken


def gradient_work(branch: Branch) -> list[Work]:
    return [Work.of(nodes) for nodes in phases(branch)]


class Timeline:
    """`costs` has each node's seconds for a unit of work. The rounds meet the `layers` in turn."""

    def __init__(
        self,
        trace: Trace,
        layers: Sequence[Layer],
        costs: Floats,
        number_bytes: float,
        jitter: float = 0.0,
        work: Callable[[Branch], list[Work]] = gradient_work,
    ) -> None:
        self.trace, self.layers, self.costs, self.number_bytes = trace, layers, costs, number_bytes
        self.jitter, self.work = jitter, work
        self.times, self._arrivals, self._jittered = np.zeros((3, len(costs)))
        self._seconds = [0.0]
        self._programs: dict[tuple[int, int], Call] = {}
        self._steps = self.steps()
        arcs = max(0 if layer.arcs is None else layer.arcs.nnz for layer in layers)
        self.visits = (len(costs) + arcs) * (1 + int(trace.rounds.max()))  # in a step

    @classmethod
    def of(cls, problem: Problem, number_bytes: float | None = None) -> Timeline:
        """The timeline of a problem's [network]. A radius graph is taken to link all pairs."""
        graph, model = problem.graph, problem.network
        assert model is not None
        matrices: Sequence[csr_array | None]
        if graph.nodes == 1:
            matrices = [csr_array((1, 1))]
        elif graph.all_pairs or graph.follows_positions:
            matrices = [None]
        else:
            matrices = graph.adjacencies(problem.trial_seed)
        costs = model.compute_of(np.arange(graph.nodes)) * batch_shares(problem.objective, graph.nodes)
        number_bytes = number_bytes or np.dtype(problem.config.dtype).itemsize
        return cls(problem.trace, [Layer(arcs, model) for arcs in matrices], costs, number_bytes, model.jitter)

    def seconds(self, steps: Any) -> Floats:
        """The latest clock after each of some steps."""
        limit = int(np.clip(MOST_VISITS // self.visits, FEWEST_STEPS, MOST_STEPS))
        for step in range(len(self._seconds) - 1, min(int(np.max(steps)), limit)):
            if (kind := next(self._steps)) not in self._programs:
                self._programs[kind] = self._program(self.phases(*kind))
            self._programs[kind](step)
            self._seconds.append(self.times.max())
        seconds, last = np.array(self._seconds), len(self._seconds) - 1
        slope = (seconds[-1] - seconds[last // 2]) / max(1, last - last // 2)
        return np.asarray(seconds[np.minimum(steps, last)] + slope * np.maximum(np.subtract(steps, last), 0))

    def steps(self) -> Iterator[tuple[int, int]]:
        """The branch of each step, and the layer of its first round."""
        first, layer, rounds = 0, 0, self.trace.rounds.tolist()
        while True:
            for branch in self.trace.branch_numbers(np.arange(first, first + CHUNK)).tolist():
                yield branch, layer
                layer = (layer + rounds[branch]) % len(self.layers)
            first += CHUNK

    def phases(self, number: int, first_layer: int) -> list[Phase]:
        branch = self.trace.branches[number]
        before, *later = self.work(branch)
        result = [Phase(before)]
        for place, (work, exchanges) in enumerate(zip(later, branch.rounds, strict=True)):
            layer = self.layers[(first_layer + place) % len(self.layers)]
            gossiped, averaged = (self.number_bytes * count for count in numbers_sent(exchanges, self.trace.dim))
            tree = (layer.mean or layer.model).tree_times(averaged) if averaged else None
            result.append(Phase(work, layer.arcs, layer.times(gossiped) if gossiped else None, tree))
        return result

    def calls(self, phase: Phase, costs: Floats) -> list[Call]:
        """The compiled calls that move `times` through a phase."""
        arcs, times, arrivals = phase.arcs, self.times, self._arrivals
        if phase.times is None and phase.tree is None:
            return [bind(recursion.proceed, phase.work, costs, None, times)]
        if phase.times is None:
            waiting = [bind(copy_rows, times, arrivals)]
        elif arcs is None:
            latest, travel = np.zeros(2), float(phase.times.travel[0])
            waiting = [bind(recursion.two_latest, times, latest)]
            waiting.append(bind(recursion.last_arrivals_from_all, latest, travel, times, arrivals))
        else:
            starts, speakers = arcs.indptr.astype(np.uint32), arcs.indices.astype(np.uint32)
            all_live = None, speakers, None  # These arguments say that no link is ever down.
            waiting = [bind(recursion.last_arrivals, starts, speakers, phase.times, *all_live, times, arrivals)]
        if phase.tree is not None:
            at_root = np.zeros(1)
            waiting.append(bind(recursion.reaches_root, phase.tree.up, times, at_root))
            waiting.append(bind(recursion.wait_for_mean, at_root, phase.tree.down, arrivals))
        return [*waiting, bind(recursion.proceed, phase.work, costs, arrivals, times)]

    def _program(self, step: list[Phase]) -> Call:
        calls, costs = [], self.costs
        if self.jitter:
            jitter, ids = Jitter.of(self.trace.seed, self.jitter), np.arange(len(costs), dtype=np.uint32)
            calls, costs = [bind(recursion.jittered, jitter, STEP, ids, costs, self._jittered)], self._jittered
        return program([*calls, *(call for phase in step for call in self.calls(phase, costs))])
