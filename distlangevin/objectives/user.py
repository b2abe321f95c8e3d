"""A user's own function, in NumPy or Numba, or differentiated by PyTorch or JAX."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numba.extending import is_jitted
from pydantic import model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View, rows
from distlangevin.objectives.batches import StepDraws
from distlangevin.objectives.generators import generators_kept
from distlangevin.objectives.objective import REACH, Objective, secant_smoothness
from distlangevin.objectives.pooled import Pooled
from distlangevin.objectives.section import ObjectiveSection, probed_ids
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_code import PARAMETERS, UserCode, probe
from distlangevin.objectives.user_functions import GRADIENT, VALUE, Function, UserFunctions
from distlangevin.section import InputFile, key

NOISY_REACHES = tuple(3.0**power for power in range(-6, 8))
SIGNAL_TO_NOISE = 20
NOISE_PROBES = 4  # a gradient that draws one of few rows may well repeat itself once


@dataclass
class UserObjective(Objective):
    """Only `estimate` advances the user's own generators. Every other call leaves them as they were."""

    dim: int
    ids: Integers
    descending: int
    user: UserFunctions
    batch: int | None = None
    draws_itself: bool = False  # the gradient uses generators other than ours
    shared = False

    def __post_init__(self) -> None:
        self.compiled = all(map(is_jitted, self.functions))
        self.min_max = self.descending < self.dim
        self.stochastic = self.draws_itself or bool(self.user.drawn)
        self.evaluations = None if self.batch is None else np.zeros(len(self.ids))

    @property
    def functions(self) -> tuple[Function, Function]:
        return self.user.repeatable()

    def shard(self, ids: Integers) -> Self:
        return replace(self, ids=self.ids[ids])

    def value(self, x: View, out: View) -> Call:
        value, _ = self.functions
        return self._call(self._without_effect(value), x, out, 1, 1)

    def gradient(self, x: View, out: View) -> Call:
        _, gradient = self.functions
        return self._call(self._without_effect(gradient), x, out, self.descending, self.dim)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        if not self.user.drawn:
            _, gradient = self.functions
            return self._call(gradient, x, out, self.descending, self.dim)
        held = np.full(len(self.ids), self.user.rows or 1)
        size = min(self.batch or 0, self.user.rows or 0)
        return bind(self._estimate, StepDraws(seed, self.ids, held, size, len(out.even)), STEP, FIRST, x, out)

    def _estimate(self, draws: StepDraws, step: int, first: int, x: Floats, out: Floats) -> None:
        own = slice(first, first + len(x))
        batch, keys = draws.at(step, first, len(x))
        _call_numpy(
            partial(self.user.estimate, batch=batch, keys=keys), x, self.ids[own], self.descending, self.dim, out
        )
        if self.evaluations is not None and self.user.rows is not None:
            self.evaluations[own] += batch.shape[1] / self.user.rows

    def pooled(self, particles: int) -> Pooled:
        function = super().pooled(particles)
        function.exact = not self.draws_itself and self.user.drawn <= {"batch"}
        return function

    def smoothness(self, x: Floats) -> float:
        """Calls that repeat their draws can be differenced as usual. If not, the reach must outgrow the noise."""
        noise = np.linalg.norm(self.gradients(x) - self.gradients(x), axis=1).max() if self.draws_itself else 0.0
        for reach in (REACH, *NOISY_REACHES):
            curvature = secant_smoothness(self.gradients, x, reach)
            if curvature * reach >= SIGNAL_TO_NOISE * noise:
                break
        return curvature

    def _without_effect(self, function: Function) -> Function:
        def guarded(x: Floats, ids: Integers) -> Floats:
            with generators_kept(function):
                return function(x, ids)

        return guarded if self.draws_itself else function

    def _call(self, function: Function, x: View, out: View, descending: int, dim: int) -> Call:
        adapter = _call_numba if is_jitted(function) else _call_numpy
        return bind(adapter, function, x, rows(self.ids), descending, dim, out)


def _call_numpy(function: Function, x: Floats, ids: Integers, descending: int, dim: int, out: Floats) -> None:
    x.flags.writeable = False  # these are the live positions
    out[:] = np.reshape(function(x, ids), out.shape)
    if descending < dim:
        out[:, descending:] *= -1


@kernel
def _call_numba(function: Function, x: Floats, ids: Integers, descending: int, dim: int, out: Floats) -> None:
    returned, numbers = flat(np.ascontiguousarray(function(x, ids))), flat(out)
    if len(returned) != len(numbers):
        raise ValueError
    for k in range(len(numbers)):
        numbers[k] = returned[k]
    for a in range(descending, dim):
        for k in range(a, len(numbers), dim):
            numbers[k] = -numbers[k]


class Python(ObjectiveSection):
    """Your own NumPy or Numba code: `value(x, ids)` returns shape (n,), and `gradient(x, ids)` shape (n, dim).

    x holds the positions of some n particles, and ids their numbers. Shapes and the gradient are checked
    at the start. A stochastic function may take the argument `batch`, which has row numbers for each particle, or
    `rngs`, which has a NumPy generator for each. Under JAX, `key` has a key for each.
    """

    kind: ClassVar = "python"
    dim: int = key("Coordinates per particle.", ge=1)
    source: InputFile | None = key("A file that defines both functions.", None)
    value: Callable[..., Any] | None = key("From Python, the function itself.", None)
    gradient: Callable[..., Any] | None = key("From Python, the function itself.", None)
    autodiff: Literal["jax", "torch"] | None = key(
        "Differentiate `value`, which then gets that framework's array as x. No `gradient` is needed.", None
    )
    parameters: dict[str, Any] | None = key(PARAMETERS, None)
    rows: int | None = key("How many rows of data each particle has, for a function that takes `batch`.", None, ge=1)
    batch: int | None = key("How many of them it draws at each step, with replacement.", None, ge=1)
    maximize: int = key("How many of the last coordinates ascend, for a min-max problem.", 0, ge=0)
    check: bool = key("Compare the gradient with differences of the value, unless the gradient is noisy.", True)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        functions = sum(function is not None for function in (self.value, self.gradient))
        if self.autodiff is not None:
            if self.gradient is not None or (self.source is None) == (self.value is None):
                raise ValueError("with autodiff, give either source or value, and no gradient")
        elif functions != (2 if self.source is None else 0):
            raise ValueError("give either source, or both value and gradient, or value and autodiff")
        if (self.rows is None) != (self.batch is None):
            raise ValueError("give both rows and batch, or neither")
        if self.maximize > self.dim:
            raise ValueError("maximize must not exceed dim")
        return self

    def smooth_part(self, particles: int, seed: int) -> UserObjective:
        user = UserFunctions(UserCode.from_keys(dict(self), "value", "gradient"), self.autodiff, self.rows)
        user.refuse_unknown_arguments()
        return UserObjective(self.dim, np.arange(particles), self.dim - self.maximize, user, self.batch)

    def source_file(self, path: Path, objective: Objective) -> SourceFile:
        assert isinstance(objective, UserObjective)
        return objective.user.code.source_at(path)

    def verify(self, objective: Objective, start: Callable[[Integers], Floats], particles: int) -> None:
        assert isinstance(objective, UserObjective)
        super().verify(objective, start, particles)
        ids = probed_ids(particles, self.dim)
        x, (value, gradient) = start(ids), objective.functions
        with generators_kept(value, gradient):
            here = probe(VALUE, value, x, ids, shape=(len(ids),))
            slopes = probe(GRADIENT, gradient, x, ids, shape=x.shape)
            objective.draws_itself = not all(np.array_equal(gradient(x, ids), slopes) for _ in range(NOISE_PROBES))
            objective.stochastic |= objective.draws_itself
            is_noisy = objective.draws_itself or "rngs" in objective.user.drawn
            if self.check and self.autodiff is None and not is_noisy:
                _check_derivative(value, x, ids, here, slopes)


def _check_derivative(value: Function, x: Floats, ids: Integers, here: Floats, slopes: Floats) -> None:
    for direction in np.random.default_rng(0).standard_normal((3, *x.shape)):
        claimed, misses = np.sum(slopes * direction, axis=1), []
        # No one spacing suits every scale, and a right gradient need only agree with one.
        for spacing in (1e-3, 1e-5, 1e-7):
            ahead, behind = (value(x + sign * spacing * direction, ids) for sign in (1, -1))
            measured = (np.asarray(ahead) - behind) / (2 * spacing)
            allowed = 1e-4 * (np.abs(slopes * direction).sum(axis=1) + 1e-4) + 1e-15 * abs(here) / spacing
            misses.append(np.abs(measured - claimed) > allowed)
        if len(wrong := np.flatnonzero(np.all(misses, axis=0))):
            raise InputError(
                f"objective: gradient is not the derivative of value. At particle {wrong[0]}'s start it gives "
                f"a slope of {claimed[wrong[0]]:.6g} along a direction in which value changes by "
                f"{measured[wrong[0]]:.6g}. Correct it, or set objective.check = false if that is intended."
            )
