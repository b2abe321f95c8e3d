"""Cell lists: sorting points into boxes one reach wide, so that neighbours lie in adjacent boxes.

Boxes are counted from the origin along the first three coordinates, and wrap around a table of bounded
size. So memory is O(N) however far clusters drift, and every rank meets a particle's neighbours in one order.
"""

import math
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.kernel import kernel

AXES = 3
FARTHEST_BOX = 1e9
MOST_RUNS = 3**AXES


class Cells(NamedTuple):
    side: float
    shape: Integers  # of the table, along each axis
    lowest: Integers  # the box that it starts at
    starts: Integers  # cell c holds members[starts[c] : starts[c + 1]]
    members: Integers
    homes: Integers  # the cell of each point
    runs: Integers  # room for `nearby`


def empty_cells(capacity: int, reach: float) -> Cells:
    starts, members, homes = (np.zeros(size, np.uint32) for size in (2 * capacity + 66, capacity, capacity))
    side = reach * (1 + 1e-6)  # so that rounding never puts two neighbours two boxes apart
    return Cells(
        side=side,
        shape=np.ones(AXES, int),
        lowest=np.zeros(AXES, int),
        starts=starts,
        members=members,
        homes=homes,
        runs=np.zeros((MOST_RUNS, 2), np.uint32),
    )


def squared_limits(radii: Floats) -> Floats:
    """The largest numbers whose square roots are within the radii: comparing squares is then exact."""
    limits = radii**2
    for _ in range(3):
        above = np.nextafter(limits, np.inf)
        limits = np.where(np.sqrt(above) <= radii, above, limits)
    return limits


@kernel
def squared_distance(points: Floats, i: int, j: int, dim: int) -> float:
    squared = 0.0
    for a in range(dim):
        squared += (points[i, a] - points[j, a]) ** 2
    return squared


@kernel
def _box(coordinate: float, side: float) -> int:
    place = coordinate * (1 / side)
    return math.floor(min(place, FARTHEST_BOX) if place > -FARTHEST_BOX else -FARTHEST_BOX)


@kernel
def sort_into_cells(cells: Cells, x: Floats, dim: int, order: Integers) -> int:
    """Sort the points x[order], keeping their order within a cell. Returns the number of cells."""
    side, shape, lowest, starts, members, homes, _ = cells
    axes = min(dim, AXES)
    for a in range(axes):
        low, high = np.inf, -np.inf
        for i in range(len(order)):
            low, high = (x[i, a] if x[i, a] < low else low), (x[i, a] if x[i, a] > high else high)
        # An empty box at each end spares most cells the wrap.
        lowest[AXES - axes + a] = _box(low, side) - 1
        shape[AXES - axes + a] = max(_box(high, side) - _box(low, side), 0) + 3
    while float(shape[0]) * shape[1] * shape[2] > len(starts) - 2:
        widest = 0 if shape[0] >= max(shape[1], shape[2]) else 1 if shape[1] >= shape[2] else 2
        shape[widest] = max(3, shape[widest] * 3 // 4)
    count = shape[0] * shape[1] * shape[2]
    starts[: count + 2] = 0
    for i in range(len(order)):
        home = 0
        for a in range(axes):
            box, extent = _box(x[i, a], side) - lowest[AXES - axes + a], shape[AXES - axes + a]
            home = home * extent + (box if 0 <= box < extent else box % extent)
        homes[i] = home
        starts[np.uint32(home + 2)] += 1
    for cell in range(count):
        starts[cell + 2] += starts[cell + 1]
    for i in order:
        cursor = np.uint32(homes[i] + 1)
        members[starts[cursor]] = i
        starts[cursor] += 1
    return count


@kernel
def _wrap(place: int, extent: int) -> int:
    return place + extent if place < 0 else place - extent if place >= extent else place


@kernel
def nearby(cells: Cells, cell: int | np.int64) -> int:
    """List the cells around a cell in `cells.runs`, as ranges (first, last + 1). Returns how many ranges."""
    shape, runs, count = cells.shape, cells.runs, 0
    plane, z = divmod(cell, shape[2])
    x, y = divmod(plane, shape[1])
    for dx in range(-1 if shape[0] > 1 else 0, 2 if shape[0] > 1 else 1):
        for dy in range(-1 if shape[1] > 1 else 0, 2 if shape[1] > 1 else 1):
            line = (_wrap(x + dx, shape[0]) * shape[1] + _wrap(y + dy, shape[1])) * shape[2]
            if 0 < z < shape[2] - 1:
                runs[count, 0], runs[count, 1] = line + z - 1, line + z + 2
                count += 1
                continue
            for dz in range(-1, 2):
                runs[count, 0] = line + _wrap(z + dz, shape[2])
                runs[count, 1] = runs[count, 0] + 1
                count += 1
    return count
