"""L x over stored edges."""

from typing import Any

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.layout import Rows
from distlangevin.jit.bind import FIRST, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, width
from distlangevin.jit.views import View


def stored_coupling(rows: Rows, x: View, out: View) -> Call:
    return bind(_couple, covering(x.dim), *rows, x, FIRST, out)


@kernel
def pull(
    zero: Any, x: Floats, i: int, column: int, begin: int, end: int, columns: Integers, weights: Floats | None
) -> Any:
    """sum_j w_j (x_i - x_j) over some entries. As differences, it is exactly 0 at consensus."""
    own, result = load(zero, x, i, column), zero
    for entry in range(begin, end):
        gap = own - load(zero, x, columns[entry], column)
        result = result + gap if weights is None else fma(weights[entry], gap, result)
    return result


@kernel
def _couple(
    zero: Any,
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    scale: float,
    x: Floats,
    first: int,
    out: Floats,
) -> None:
    ends = starts[first:]
    for column in range(0, x.shape[1], width(zero)):
        for i in range(len(out)):
            result = pull(zero, x, first + i, column, ends[i], ends[i + 1], columns, weights)
            store(scale * result, out, i, column)
