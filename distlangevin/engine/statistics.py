"""A row of the series, computed by reductions inside the compiled loop."""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import ALGORITHM, WORK, Purpose
from distlangevin.comm.native import Native, native, now, summation
from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Block
from distlangevin.engine.cloud import Cloud
from distlangevin.engine.link.broadcast import plain_round
from distlangevin.engine.link.link import Message
from distlangevin.engine.observables import Observables
from distlangevin.engine.overlap import Overlap, RowStages
from distlangevin.engine.settings import MEASURES, STRETCH
from distlangevin.graphs.graph import Radius
from distlangevin.jit.bind import STEP, Addresses, Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, total, width
from distlangevin.jit.program import Stage, invoke, program
from distlangevin.jit.views import rows, scratch
from distlangevin.objectives.errors import MeanErrors, MeanSums

STOPPED, DIVERGED = 1, 2
RUNAWAY = 1e15  # a root mean square position past this counts as divergence
COUNTERS = *WORK, "mpi_messages", "mpi_bytes"
GRADIENTS, MPI_MESSAGES = COUNTERS.index("gradients"), COUNTERS.index("mpi_messages")
LOSS, CONSENSUS, ENERGY, DIAMETER, CLUSTERS, FIRST_AT_MEAN = range(6)
DISTANCE, ACCURACY = MEASURES.index("distance"), MEASURES.index("test_accuracy")


class Sums(NamedTuple):
    """Sums over particles, as views of two buffers that are each reduced in one call."""

    values: Floats
    positions: Floats
    squares: Floats  # of the deviations from `mean`
    dirichlet: Floats  # the Dirichlet form x'Lx
    deviations: Floats  # 0 but for the rounding of the mean, which they correct
    mean: Floats


class Table(NamedTuple):
    """The rows recorded since they were last taken."""

    steps: Integers
    measures: Floats
    counters: Floats  # this rank's; doubles count exactly up to 2^53
    network_seconds: Floats  # this rank's latest clock
    begun: Integers  # a count of rows
    filled: Integers
    seconds: Floats


class Statistics:
    """`record` adds a row. `record_later` may leave it unfinished, until later calls or `finish`. All give a status."""

    def __init__(self, block: Block, transfer: Transfer, clocks: Floats | None = None) -> None:
        self.block, self.transfer, job, channel = block, transfer, block.job, block.channel
        dim, extras = job.dim, job.extra_statistics
        first_observable = 2 + MeanSums.size(dim)
        first, second = np.zeros(2 + dim), np.zeros(first_observable + job.observables.sum_count)
        # A limit in [stop] must be tested at its own step, and these columns need messages that cannot overlap.
        waits = channel.size == 1 or job.stop.is_set or {"energy", "diameter", "clusters"} & set(extras)
        self.overlap = None if waits else Overlap(block, first, second, RUNAWAY)
        summed, kept = (self.overlap.summed, rows(self.overlap.positions)) if self.overlap else (first, block.x.rows)
        at_mean = MeanSums.within(second[2:first_observable], dim)
        self.sums = sums = Sums(
            values=summed[:1],
            positions=summed[None, 1:-1],
            squares=second[:1],
            dirichlet=second[1:2],
            deviations=at_mean.deviations,
            mean=np.full((1, dim), np.nan),  # a resumed run may be interrupted before it records anything
        )
        objective = block.objective
        # Where all particles have one f, the first is evaluated on behalf of all.
        asked = int(np.any(block.layout.ids == 0)) if objective.shared else block.count
        errors = MeanErrors(objective, job.errors, job.nodes, block.tile, sums.mean, at_mean)
        errors.build(asked, "gradient_norm" in extras)
        room = min(STRETCH, job.steps) // job.record.every + 3
        tables = (np.zeros(room, np.int64), np.zeros((room, len(MEASURES))), np.zeros((room, len(COUNTERS))))
        self.table = Table(*tables, np.zeros(room), np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1))
        self.observables = observables = Observables(block, second[first_observable:], room)
        self.timed = clocks is not None
        self.shape = np.zeros(2)
        zero, x, values, mpi = covering(dim), block.x.rows, scratch(block.tile), native(channel)
        limits = np.array([job.stop.limits.get(name, np.nan) for name in MEASURES], float)
        evaluations = np.zeros(0) if block.objective.evaluations is None else block.objective.evaluations
        ledger = channel.ledger.sent[ALGORITHM], channel.ledger.work, evaluations
        penalty = [] if objective.regulariser is None else [objective.regulariser.add_value(x, values)]
        before: list[Stage] = [
            bind(_begin, first, *ledger, np.zeros(0) if clocks is None else clocks, STEP, self.table),
            block.tiles(
                [objective.value(x, values), *penalty, bind(_add_up, zero, values, x, first[:1], first[None, 1:-1])]
            ),
        ]
        between: list[Stage] = [
            bind(_divide_mean, zero, sums, float(job.nodes), second),
            block.tiles([bind(_add_deviations, zero, kept, kept, sums.mean, sums.squares, sums.deviations, 1)]),
            *observables.add_up(kept),
            *errors.before,
            block.tiles(errors.per_tile, 0, asked),
            *(self._dirichlet_form() if "energy" in extras else []),
        ]
        after: list[Stage] = [
            *errors.after,
            *(self._shape(extras) if {"diameter", "clusters"} & set(extras) else []),
            *observables.finish(sums.mean, sums.deviations, self.table.filled),
            bind(_end, sums, job.nodes, errors.results, self.shape, limits, observables.levels, self.table),
        ]
        finish: list[Stage] = []
        if self.overlap is None:
            sum_first, sum_second = (summation(channel, each, Purpose.STATISTICS) for each in (first, second))
            begin = [*before, *sum_first, *between, *sum_second, *after]
        else:
            begin, finish = self.overlap.stages(RowStages(before, between, after))
        self.record_later, self.finish = (
            bind(_timed, mpi, program(stages), STEP, self.table.seconds) for stages in (begin, finish)
        )
        self.record = program([self.record_later, self.finish])

    def diverged_at(self) -> int:
        """The step of the row that showed it. If that row was finished later, x is put back as it was then."""
        step = int(self.table.steps[self.table.filled[0] - 1])
        if self.overlap is not None:
            self.block.x.at(step)[: self.block.count] = self.overlap.positions
        return step

    def _dirichlet_form(self) -> list[Stage]:
        block, sums = self.block, self.sums
        assert not isinstance(block.layout.graph, Radius)
        trip, coupling = plain_round(block, block.layout.graph, [block.x], Purpose.STATISTICS), block.scratch()
        couple = trip.couple(Message("x", block.x, ("graph",)), "graph", coupling)
        terms = block.x.rows, coupling, sums.mean, sums.dirichlet, np.zeros_like(sums.deviations), 0
        return [
            *trip.send,
            *trip.receive,
            block.tiles([couple, bind(_add_deviations, covering(block.job.dim), *terms)]),
        ]

    def _shape(self, extras: list[str]) -> list[Call]:
        block, job = self.block, self.block.job
        distance = job.record.cluster_distance if "clusters" in extras else None
        cloud = Cloud(job.nodes, job.dim, distance) if block.channel.is_root else None

        def measure(x: Floats) -> None:
            points, self.shape[:] = self.transfer.gather(x, Purpose.STATISTICS), 0
            if cloud is not None and np.abs(points).max() < RUNAWAY * job.nodes:
                cloud.points[:] = points
                self.shape[:] = (cloud.diameter() if "diameter" in extras else 0, cloud.clusters() if distance else 0)
            block.channel.reduce(self.shape, "sum", Purpose.STATISTICS)

        return [bind(measure, block.x)]

    def take(self) -> dict[str, np.ndarray]:
        """Collective. The columns of the rows recorded since the last call."""
        steps, measures, counters, clocks, begun, filled, _ = self.table
        count, begun[0], filled[0] = int(filled[0]), 0, 0
        totals = counters[:count].copy()
        if count:
            self.block.channel.reduce(totals, "sum", Purpose.STATISTICS)
        columns = {"step": steps[:count].copy(), **dict(zip(MEASURES, measures[:count].T.copy(), strict=True))}
        if self.timed:
            latest = clocks[:count].copy()
            columns["network_seconds"] = self.block.channel.reduce(latest, "max", Purpose.CLOCK) if count else latest
        return columns | self.observables.columns(count) | dict(zip(COUNTERS, totals.T, strict=True))

    def mean_position(self) -> Floats:
        """At the last recorded step."""
        return np.asarray(self.sums.mean[0] + self.sums.deviations[0] / self.block.job.nodes)


@kernel
def _timed(mpi: Native, call: Addresses, step: int, seconds: Floats) -> int:
    began = now(mpi)
    status = invoke(call, step, 0, 0)
    seconds[0] += now(mpi) - began
    return status


@kernel
def _begin(
    first: Floats, sent: Integers, work: Integers, evaluations: Floats, clocks: Floats, step: int, table: Table
) -> None:
    line, latest = table.begun[0], 0.0
    counters = table.counters[line]
    first[:], counters[:] = 0.0, 0.0
    for k in range(len(work)):
        counters[k] = work[k]
    for evaluated in evaluations:
        counters[GRADIENTS] += evaluated
    for k in range(sent.size):  # messages and bytes alternate
        counters[MPI_MESSAGES + k % 2] += flat(sent)[k]
    for time in clocks:
        latest = max(latest, time)
    table.steps[line], table.network_seconds[line], table.begun[0] = step, latest, line + 1


@kernel
def _add_up(zero: Any, values: Floats, x: Floats, value_sum: Floats, row_sum: Floats) -> None:
    for column in range(0, x.shape[1], width(zero)):
        value, row = 0.0, zero
        for i in range(len(x)):
            value, row = value + values[i], row + load(zero, x, i, column)
        store(load(zero, row_sum, 0, column) + row, row_sum, 0, column)
        value_sum[0] += value if column == 0 else 0.0


@kernel
def _divide_mean(zero: Any, sums: Sums, nodes: float, second: Floats) -> None:
    second[:] = 0.0
    for column in range(0, sums.mean.shape[1], width(zero)):
        store((1 / nodes) * load(zero, sums.positions, 0, column), sums.mean, 0, column)


@kernel
def _add_deviations(
    zero: Any, x: Floats, y: Floats, mean: Floats, product_sum: Floats, row_sum: Floats, centred: int
) -> None:
    """Add up x - mean, and its product with y, which is centred too if asked."""
    for column in range(0, x.shape[1], width(zero)):
        centre, products, row = load(zero, mean, 0, column), zero, zero
        offset = centre if centred else zero
        for i in range(len(x)):
            deviation = load(zero, x, i, column) - centre
            products, row = fma(deviation, load(zero, y, i, column) - offset, products), row + deviation
        store(load(zero, row_sum, 0, column) + row, row_sum, 0, column)
        product_sum[0] += total(products)


@kernel
def _squared_norm(row: Floats) -> float:
    squared = 0.0
    for number in flat(row):
        squared += number * number
    return squared


@kernel
def _end(sums: Sums, nodes: int, at_mean: Floats, shape: Floats, limits: Floats, levels: Integers, table: Table) -> int:
    row, step = table.measures[table.filled[0]], table.steps[table.filled[0]]
    table.filled[0] += 1
    row[LOSS] = sums.values[0] / nodes
    spread = (sums.squares[0] - _squared_norm(sums.deviations) / nodes) / nodes
    row[CONSENSUS] = 0.0 if spread < 0 else spread
    row[ENERGY] = sums.values[0] + sums.dirichlet[0] / 2
    for k in range(len(at_mean)):
        row[FIRST_AT_MEAN + k] = at_mean[k]
    row[DISTANCE] += row[CONSENSUS]
    row[DIAMETER], row[CLUSTERS] = shape[0], shape[1]
    if not (spread + _squared_norm(sums.positions) / nodes**2 < RUNAWAY**2 and abs(row[LOSS]) < np.inf):
        return DIVERGED
    given, met = levels[0], levels[1]
    for k in range(len(limits)):
        given += not np.isnan(limits[k])
        met += row[k] >= limits[k] if k == ACCURACY else row[k] <= limits[k]
    return STOPPED if step > 0 and 0 < given == met else 0
