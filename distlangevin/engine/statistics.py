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
from distlangevin.engine.settings import STRETCH
from distlangevin.graphs.graph import Radius
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, total, width
from distlangevin.jit.program import Stage, program
from distlangevin.jit.views import scratch
from distlangevin.objectives.errors import RESULTS, MeanErrors, MeanSums

STOPPED, DIVERGED = 1, 2
RUNAWAY = 1e15  # a root mean square position past this counts as divergence
MEASURES = "loss", "consensus_error", "energy", "diameter", "clusters", *RESULTS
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
    filled: Integers
    seconds: Floats


class Statistics:
    def __init__(self, block: Block, transfer: Transfer) -> None:
        self.block, self.transfer, job, channel = block, transfer, block.job, block.channel
        dim, extras = job.dim, job.extra_statistics
        first, second = np.zeros(1 + dim), np.zeros(2 + MeanSums.size(dim))
        at_mean = MeanSums.within(second[2:], dim)
        self.sums = sums = Sums(
            values=first[:1],
            positions=first[None, 1:],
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
        self.table = Table(*tables, np.zeros(1, np.int64), np.zeros(1))
        self.shape = np.zeros(2)
        zero, x, values, mpi = covering(dim), block.x.rows, scratch(block.tile), native(channel)
        limits = np.array([job.stop.limits.get(name, np.nan) for name in MEASURES], float)
        evaluations = np.zeros(0) if block.objective.evaluations is None else block.objective.evaluations
        ledger = channel.ledger.sent[ALGORITHM], channel.ledger.work, evaluations
        penalty = [] if objective.regulariser is None else [objective.regulariser.add_value(x, values)]
        stages: list[Stage] = [
            bind(_begin, mpi, first, second, self.table),
            block.tiles(
                [objective.value(x, values), *penalty, bind(_add_up, zero, values, x, sums.values, sums.positions)]
            ),
            *summation(channel, first, Purpose.STATISTICS),
            bind(_divide_mean, zero, sums, float(job.nodes)),
            block.tiles([bind(_add_deviations, zero, x, x, sums.mean, sums.squares, sums.deviations, 1)]),
            *errors.before,
            block.tiles(errors.per_tile, 0, asked),
            *(self._dirichlet_form() if "energy" in extras else []),
            *summation(channel, second, Purpose.STATISTICS),
            *errors.after,
            *(self._shape(extras) if {"diameter", "clusters"} & set(extras) else []),
            bind(
                _end,
                mpi,
                sums,
                job.nodes,
                errors.results,
                self.shape,
                *ledger,
                limits,
                STEP,
                self.table,
            ),
        ]
        self.record = program(stages)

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
            points, self.shape[:] = self.transfer.whole(x, Purpose.STATISTICS), 0
            if cloud is not None and np.abs(points).max() < RUNAWAY * job.nodes:
                cloud.points[:] = points
                self.shape[:] = (cloud.diameter() if "diameter" in extras else 0, cloud.clusters() if distance else 0)
            block.channel.reduce(self.shape, "sum", Purpose.STATISTICS)

        return [bind(measure, block.x)]

    def take(self) -> dict[str, np.ndarray]:
        """Collective. The columns of the rows recorded since the last call."""
        steps, measures, counters, filled, _ = self.table
        count, filled[0] = int(filled[0]), 0
        totals = counters[:count].copy()
        if count:
            self.block.channel.reduce(totals, "sum", Purpose.STATISTICS)
        columns = {"step": steps[:count].copy(), **dict(zip(MEASURES, measures[:count].T.copy(), strict=True))}
        return columns | dict(zip(COUNTERS, totals.T, strict=True))

    def mean_position(self) -> Floats:
        """At the last recorded step."""
        return np.asarray(self.sums.mean[0] + self.sums.deviations[0] / self.block.job.nodes)


@kernel
def _begin(mpi: Native, first: Floats, second: Floats, table: Table) -> None:
    table.seconds[0] -= now(mpi)
    first[:], second[:] = 0.0, 0.0


@kernel
def _add_up(zero: Any, values: Floats, x: Floats, value_sum: Floats, row_sum: Floats) -> None:
    for column in range(0, x.shape[1], width(zero)):
        value, row = 0.0, zero
        for i in range(len(x)):
            value, row = value + values[i], row + load(zero, x, i, column)
        store(load(zero, row_sum, 0, column) + row, row_sum, 0, column)
        value_sum[0] += value if column == 0 else 0.0


@kernel
def _divide_mean(zero: Any, sums: Sums, nodes: float) -> None:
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
def _end(
    mpi: Native,
    sums: Sums,
    nodes: int,
    at_mean: Floats,
    shape: Floats,
    sent: Integers,
    work: Integers,
    evaluations: Floats,
    limits: Floats,
    step: int,
    table: Table,
) -> int:
    line = table.filled[0]
    row, counters = table.measures[line], table.counters[line]
    row[LOSS] = sums.values[0] / nodes
    spread = (sums.squares[0] - _squared_norm(sums.deviations) / nodes) / nodes
    row[CONSENSUS] = 0.0 if spread < 0 else spread
    row[ENERGY] = sums.values[0] + sums.dirichlet[0] / 2
    for k in range(len(at_mean)):
        row[FIRST_AT_MEAN + k] = at_mean[k]
    row[DISTANCE] += row[CONSENSUS]
    row[DIAMETER], row[CLUSTERS] = shape[0], shape[1]
    counters[:] = 0.0
    for k in range(len(work)):
        counters[k] = work[k]
    for evaluated in evaluations:
        counters[GRADIENTS] += evaluated
    for k in range(sent.size):  # messages and bytes alternate
        counters[MPI_MESSAGES + k % 2] += flat(sent)[k]
    table.steps[line], table.filled[0] = step, line + 1
    table.seconds[0] += now(mpi)
    if not (spread + _squared_norm(sums.positions) / nodes**2 < RUNAWAY**2 and abs(row[LOSS]) < np.inf):
        return DIVERGED
    given = met = 0
    for k in range(len(limits)):
        given += not np.isnan(limits[k])
        met += row[k] >= limits[k] if k == ACCURACY else row[k] <= limits[k]
    return STOPPED if step > 0 and 0 < given == met else 0
