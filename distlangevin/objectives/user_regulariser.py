"""A user's own proximal map, and the penalty that it belongs to, in NumPy or Numba."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba.extending import is_jitted

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View
from distlangevin.objectives.regulariser import PROJECTION_SCALE, Regulariser
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_code import functions_in, probe

Prox = Callable[[Floats, Floats], Floats]
Penalty = Callable[[Floats], Floats]


@dataclass(frozen=True)
class UserRegulariser(Regulariser):
    """`prox(x, scale)` maps rows, each with its scale in a column, and `penalty(x)` gives a number for each."""

    source: SourceFile | tuple[Prox, Penalty | None]

    @property
    def functions(self) -> tuple[Prox, Penalty | None]:
        if not isinstance(self.source, SourceFile):
            return self.source
        defined = functions_in(self.source, "prox(x, scale)")
        return defined["prox"], defined.get("penalty")

    @property
    def compiled(self) -> bool:
        return is_jitted(self.functions[0])

    def prox(self, x: View, scale: View, out: View) -> Call:
        prox, _ = self.functions
        return bind(_prox_in_numba if is_jitted(prox) else _prox_in_numpy, prox, x, scale, out)

    def prox_at(self, point: Floats, scale: float) -> Floats:
        prox, _ = self.functions
        return np.array(prox(np.array([point], float), np.array([[scale]], float)), float).ravel()

    def add_value(self, x: View, out: View) -> Call:
        _, penalty = self.functions
        if penalty is None:
            return bind(_add_nothing)
        return bind(_add_in_numba if is_jitted(penalty) else _add_in_numpy, penalty, x, out)

    def value_at(self, point: Floats) -> float:
        _, penalty = self.functions
        return 0.0 if penalty is None else float(penalty(np.array([point], float))[0])

    def add_gap(self, point: Floats, gradient: Floats, stationary: bool, x: View, out: View) -> list[Call]:
        return [self.add_value(x, out), bind(_add_linear, point, gradient, -self.value_at(point), x, out)]

    def verify(self, x: Floats) -> None:
        """Refuse functions that misbehave at the rows of x, or that do not belong together."""
        prox, penalty = self.functions

        def mapped(points: Floats, scale: float) -> Floats:
            return probe("prox(x, scale)", prox, points, np.full((len(x), 1), scale), shape=x.shape)

        moved, projected = mapped(x, 1.0), mapped(x, PROJECTION_SCALE)
        if penalty is None:
            if not np.allclose(moved, projected):
                raise InputError(
                    "objective.prox depends on its scale, so it is not a projection. Define penalty(x) too, or the "
                    "loss and the errors would leave the penalty out."
                )
            return
        # The map minimises penalty(y) + |y - x|^2 / 2, so the points that other scales give can do no better.
        costs = [
            probe("penalty(x)", penalty, y, shape=(len(x),)) + np.sum((y - x) ** 2, axis=1) / 2
            for y in (moved, projected, mapped(x, 0.5), mapped(x, 2.0))
        ]
        if np.any(costs[0] > np.min(costs, axis=0) + 1e-6 * np.abs(costs[0])):
            raise InputError(
                "objective.prox is not the proximal map of penalty: prox(x, scale) must minimise "
                "scale * penalty(y) + |y - x|^2 / 2 over y. Check that both use the same weight."
            )


def _read_only(x: Floats) -> Floats:
    """These may be the live positions."""
    view = x.view()
    view.flags.writeable = False
    return view


def _prox_in_numpy(prox: Prox, x: Floats, scale: Floats, out: Floats) -> None:
    out[:] = prox(_read_only(x), scale)


def _add_in_numpy(penalty: Penalty, x: Floats, out: Floats) -> None:
    out += penalty(_read_only(x))


@kernel
def _prox_in_numba(prox: Prox, x: Floats, scale: Floats, out: Floats) -> None:
    returned = np.ascontiguousarray(prox(x, scale)).ravel()
    if len(returned) != out.size:
        raise ValueError
    for k in range(out.size):
        flat(out)[k] = returned[k]


@kernel
def _add_in_numba(penalty: Penalty, x: Floats, out: Floats) -> None:
    out += penalty(x)


@kernel
def _add_nothing() -> None:
    pass


@kernel
def _add_linear(point: Floats, gradient: Floats, constant: float, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] += constant
        for a in range(x.shape[1]):
            out[i] += gradient[a] * (x[i, a] - point[a])
