"""The columns that are means over particles: a user's observables, the mean particle and the order parameter.

Their sums travel in a row's second reduction, so they cost no message of their own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.observable_plan import Observable
from distlangevin.engine.passes import function_calls
from distlangevin.jit.bind import bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage, Tiles, tile_rows
from distlangevin.jit.trigonometry import cos, sin
from distlangevin.jit.views import View, add_all, scratch
from distlangevin.tracing.formulas import compiled_number


class Observables:
    """`sums` has `plan.sum_count` entries, which the stages of `add_up` fill and the caller then reduces."""

    def __init__(self, block: Block, sums: Floats, room: int) -> None:
        self.block, self.plan = block, block.job.observables
        self.function_sums, self.cosines, self.sines = np.split(
            sums, np.cumsum([len(self.plan.functions), self.plan.phases])
        )
        self.table = np.zeros((room, len(self.plan.columns)))
        self.levels = np.zeros(2, np.int64)  # how many levels [stop] gives, and how many the latest row is past

    def add_up(self, x: View) -> list[Stage]:
        block, functions = self.block, self.plan.functions
        stages: list[Stage] = [self._sum_of(each, x, self.function_sums[k : k + 1]) for k, each in enumerate(functions)]
        if self.plan.phases:
            room = scratch(block.tile, self.plan.phases), scratch(block.tile, self.plan.phases)
            stages.append(block.tiles([bind(_add_phases, x, *room, self.cosines, self.sines)]))
        return stages

    def finish(self, mean: Floats, deviations: Floats, filled: Integers) -> list[Stage]:
        """Write row `filled[0]`. `mean` is a row, and `deviations` the sums that correct its rounding."""
        plan = self.plan
        if not plan.columns:
            return []
        sums, coordinates = (self.function_sums, self.cosines, self.sines), np.array(plan.coordinates, np.int64)
        above, below = (
            np.array([levels.get(name, np.nan) for name in plan.columns], float)
            for levels in (self.block.job.stop.above or {}, self.block.job.stop.below or {})
        )
        return [
            bind(_write_row, *sums, mean, deviations, coordinates, float(self.block.job.nodes), filled, self.table),
            bind(_test_levels, self.table, filled, above, below, self.levels),
        ]

    def columns(self, count: int) -> dict[str, Floats]:
        """The first `count` rows."""
        return dict(zip(self.plan.columns, self.table[:count].T.copy(), strict=True))

    def _sum_of(self, observable: Observable, x: View, total: Floats) -> Tiles:
        block, function = self.block, observable.of_rows()
        if observable.takes_rows and (traced := compiled_number(function, block.job.dim)):
            values = scratch(block.tile, 1, dtype=block.dtype)
            calls = function_calls(block, *traced, x, values)
            return block.tiles([*calls, bind(add_all, values, total)])
        return Tiles([bind(_in_python(function), x, total)], 0, block.count, tile_rows(block.job.dim, compiled=False))


def _in_python(function: Callable[[Floats], Any]) -> Callable[[Floats, Floats], None]:
    def add(x: Floats, total: Floats) -> None:
        with np.errstate(all="ignore"):
            total[0] += np.sum(function(x.astype(float)), dtype=float)  # the copy keeps the run safe from the function

    return add


@kernel
def _add_phases(x: Floats, cosines: Floats, sines: Floats, cosine_sums: Floats, sine_sums: Floats) -> None:
    for k in range(x.size):  # with no sum in it, this loop vectorises
        angle = np.float64(flat(x)[k])
        flat(cosines)[k], flat(sines)[k] = cos(angle), sin(angle)
    for column in range(x.shape[1]):
        cosine, sine = 0.0, 0.0
        for i in range(len(x)):
            cosine, sine = cosine + cosines[i, column], sine + sines[i, column]
        cosine_sums[column] += cosine
        sine_sums[column] += sine


@kernel
def _write_row(
    function_sums: Floats,
    cosines: Floats,
    sines: Floats,
    mean: Floats,
    deviations: Floats,
    coordinates: Integers,
    nodes: float,
    filled: Integers,
    table: Floats,
) -> None:
    row, place = table[filled[0]], 0
    if len(cosines):
        length = 0.0
        for k in range(len(cosines)):
            length += np.hypot(cosines[k], sines[k])
        row[0], place = length / (nodes * len(cosines)), 1
    for total in function_sums:
        row[place], place = total / nodes, place + 1
    for k in coordinates:
        row[place], place = mean[0, k] + deviations[0, k] / nodes, place + 1


@kernel
def _test_levels(table: Floats, filled: Integers, above: Floats, below: Floats, levels: Integers) -> None:
    row, given, met = table[filled[0]], 0, 0
    for k in range(len(row)):
        given += (not np.isnan(above[k])) + (not np.isnan(below[k]))
        met += (row[k] >= above[k]) + (row[k] <= below[k])
    levels[0], levels[1] = given, met
