"""The call that carries out an operation which needs whole rows, on a tile."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.block import Block
from distlangevin.engine.fetching import fetching_noise
from distlangevin.engine.settings import STRETCH
from distlangevin.jit.affine import affine
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, total, width
from distlangevin.jit.views import View
from distlangevin.noise import Stream, noise, subseed
from distlangevin.tracing.evaluation import call_formula
from distlangevin.tracing.nodes import Formula, Kind, Node


def call_for(block: Block, nodes: Sequence[Node], inputs: Sequence[Any], outs: Sequence[View]) -> Call:
    """There are several nodes only for the results of a formula."""
    node, out, objective, seed = nodes[0], outs[0], block.objective, block.job.seed
    match node.kind:
        case Kind.GRADIENT:
            return objective.estimate(inputs[0], out, subseed(seed, node.detail))
        case Kind.VALUE:
            return objective.value(inputs[0], out.column)
        case Kind.PROX:
            return objective.prox(inputs[0], inputs[1], out)
        case Kind.NORMAL:
            seed = subseed(seed, node.detail)
            return fetching_noise(block, seed, out) or noise(seed, Stream.DYNAMICS, block.layout.ids, block.tile, out)
        case Kind.UNIFORM:
            return noise(subseed(seed, node.detail), Stream.UNIFORM, block.layout.ids, block.tile, out, normal=False)
        case Kind.MATMUL:
            return affine(inputs[0], node.detail, None, out)
        case Kind.REDUCE if node.detail == "sum":
            return bind(_row_totals, covering(inputs[0].dim), inputs[0], out)
        case Kind.REDUCE:
            return bind(_row_maxima, inputs[0], out)
        case Kind.NUMPY:
            return bind(_call_numpy, node.detail, tuple(inputs), STEP, out)
    places = tuple(each.detail[1] for each in nodes)
    return bind(_call_formula, node.detail[0], places, tuple(inputs), STEP, tuple(outs))


def _at(inputs: Sequence[Any], step: int) -> list[Any]:
    """A tile's arrays as they are, and this step's entry of each table."""
    return [each[step % STRETCH] if np.ndim(each) == 1 else each for each in inputs]


def _call_numpy(function: Any, inputs: Sequence[Any], step: int, out: Floats) -> None:
    # The function gets copies, because it may write to its arguments.
    out[:] = np.reshape(function(*map(np.copy, _at(inputs, step))), out.shape)


def _call_formula(formula: Formula, places: Sequence[int], inputs: Sequence[Any], step: int, outs: Any) -> None:
    results = call_formula(formula, _at(inputs, step))
    for place, out in zip(places, outs, strict=True):
        out[:] = results[place]


@kernel
def _row_totals(zero: Any, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        partial = zero
        for column in range(0, x.shape[1], width(zero)):
            partial = partial + load(zero, x, i, column)
        out[i, 0] = total(partial)


@kernel
def _row_maxima(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        largest = x[i, 0]
        for a in range(1, x.shape[1]):
            largest = np.maximum(largest, x[i, a])
        out[i, 0] = largest
