"""A checkpoint's contents as a run needs them, with the counts that format 1 did not keep."""

from collections.abc import Callable

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.comm.exchange import INDEX_BYTES
from distlangevin.engine.link.codecs import codec
from distlangevin.engine.simulation import EVALUATIONS
from distlangevin.experiment.totals import Totals
from distlangevin.problem.network import batch_shares
from distlangevin.problem.problem import Problem
from distlangevin.results.checkpoint import Checkpoint
from distlangevin.tracing.nodes import Kind
from distlangevin.tracing.timetable import rounds_before

Reader = Callable[[int], Floats]


def stored_totals(checkpoint: Checkpoint, problem: Problem) -> Totals:
    """In format 1, every step had one gradient and every message one size, so the missing counts follow."""
    totals: Totals = checkpoint.meta["totals"]
    if checkpoint.meta["format_version"] > 1:
        return totals
    step, trace, saver = checkpoint.meta["step"], problem.trace, problem.config.communication
    edge_messages, halo_states = totals["work"]
    size = len(trace.messages) * codec(saver, trace.dim, 0).size + (0 if saver.threshold is None else INDEX_BYTES)
    rounds = rounds_before(trace, step) if edge_messages else 0
    counts_gradients = trace.having(Kind.GRADIENT) and problem.objective.evaluations is None
    gradients = step * problem.graph.nodes if counts_gradients else 0
    return totals | {"work": [edge_messages, halo_states, rounds, edge_messages * size, gradients]}


def stored_arrays(checkpoint: Checkpoint, problem: Problem) -> Callable[[str], Reader]:
    def reader(name: str) -> Reader:
        if name == EVALUATIONS and checkpoint.meta["format_version"] == 1:
            remaining = iter(checkpoint.meta["step"] * batch_shares(problem.objective, problem.graph.nodes))
            return lambda count: np.fromiter(remaining, float, count)[:, None]
        return checkpoint.reader(name)

    return reader
