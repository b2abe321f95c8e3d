"""out = x @ matrix + offset on a tile.

Tiles are too small for BLAS to pay, and here each entry is summed in one fixed order, so that results do
not depend on how rows fall into tiles or ranks.
"""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import FIRST, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import HAS_AVX512, covering, fma, load, load_row, store, width
from distlangevin.jit.views import View, aligned

WIDEST = 32 if HAS_AVX512 else 8


def affine(x: View, matrix: Floats, offsets: Floats | None, out: View) -> Call:
    """`offsets` has one row for all, or one for each row of the whole of x."""
    inner, columns = matrix.shape
    zero = covering(columns, WIDEST)
    # Columns are regrouped into panels one vector wide, which the kernel reads in order.
    panels = aligned(-(-columns // zero.width), inner, zero.width)
    for number, panel in enumerate(panels):
        block = matrix[:, number * zero.width : (number + 1) * zero.width]
        panel[:, : block.shape[1]] = block
    offsets = np.zeros((1, columns)) if offsets is None else np.ascontiguousarray(offsets)
    return bind(_multiply, zero, x, panels.reshape(-1, zero.width), offsets, FIRST, out)


@kernel
def _multiply(zero: Any, x: Floats, panels: Floats, offsets: Floats, first: int, out: Floats) -> None:
    count, inner = x.shape
    own = 1 if len(offsets) > 1 else 0
    for column in range(0, out.shape[1], width(zero)):
        panel = column // width(zero) * inner
        # Four rows share each load of the matrix. Past the end, the last row is computed again.
        for i in range(0, count, 4):
            j, k, m = min(i + 1, count - 1), min(i + 2, count - 1), min(i + 3, count - 1)
            a = load(zero, offsets, (first + i) * own, column)
            b = load(zero, offsets, (first + j) * own, column)
            c = load(zero, offsets, (first + k) * own, column)
            d = load(zero, offsets, (first + m) * own, column)
            for term in range(inner):
                factor = load_row(zero, panels, panel + term)
                a, b = fma(x[i, term], factor, a), fma(x[j, term], factor, b)
                c, d = fma(x[k, term], factor, c), fma(x[m, term], factor, d)
            store(a, out, i, column)
            store(b, out, j, column)
            store(c, out, k, column)
            store(d, out, m, column)
