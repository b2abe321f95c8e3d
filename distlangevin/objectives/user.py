"""A user's own function, in NumPy or Numba."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numba.extending import is_jitted
from pydantic import model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View, rows
from distlangevin.objectives.objective import Objective, ObjectiveSection
from distlangevin.objectives.source_file import SourceFile, load_module
from distlangevin.section import InputFile, key

Function = Callable[[Floats, Integers], Floats]
PROBED_PARTICLES = 3


@dataclass
class UserObjective(Objective):
    dim: int
    ids: Integers
    descending: int
    source: SourceFile | None
    given: tuple[Function, Function] | None
    shared = False

    def __post_init__(self) -> None:
        self.compiled = all(map(is_jitted, self.functions))

    @property
    def functions(self) -> tuple[Function, Function]:
        if self.source is not None:
            return _functions_in(self.source)
        assert self.given is not None
        return self.given

    def shard(self, ids: Integers) -> Self:
        return replace(self, ids=self.ids[ids])

    def value(self, x: View, out: View) -> Call:
        return self._call(self.functions[0], x, out, 1, 1)

    def gradient(self, x: View, out: View) -> Call:
        return self._call(self.functions[1], x, out, self.descending, self.dim)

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


def _functions_in(source: SourceFile) -> tuple[Function, Function]:
    try:
        module = load_module(source)
    except Exception as error:
        raise InputError(f"{source.path} failed to load: {_explain(error)}") from error
    for name in ("value", "gradient"):
        if not callable(getattr(module, name, None)):
            raise InputError(f"{source.path} must define {name}(x, ids).")
    return module.value, module.gradient


def _explain(error: Exception) -> str:
    """The error, with the line of the user's outermost frame."""
    here = Path(__file__).parent
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent != here]
    line = f" (line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{line}"


class Python(ObjectiveSection):
    """Your own NumPy or Numba code: `value(x, ids)` returns shape (n,), and `gradient(x, ids)` shape (n, dim).

    x holds the positions of some n particles, and ids their numbers. Shapes and the gradient are checked
    at the start.
    """

    kind: ClassVar = "python"
    dim: int = key("Coordinates per particle.", ge=1)
    source: InputFile | None = key("A file that defines both functions.", None)
    value: Callable[..., Any] | None = key("From Python, the function itself.", None)
    gradient: Callable[..., Any] | None = key("From Python, the function itself.", None)
    maximize: int = key("How many of the last coordinates ascend, for a min-max problem.", 0, ge=0)
    check: bool = key("Compare the gradient with differences of the value. Turn off for a noisy one.", True)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        functions = sum(function is not None for function in (self.value, self.gradient))
        if functions != (2 if self.source is None else 0):
            raise ValueError("give either source, or both value and gradient")
        if self.maximize > self.dim:
            raise ValueError("maximize must not exceed dim")
        return self

    def build(self, particles: int, seed: int) -> UserObjective:
        source = SourceFile(self.source, self.source.read_bytes()) if self.source else None
        given = (self.value, self.gradient) if self.value and self.gradient else None
        return UserObjective(self.dim, np.arange(particles), self.dim - self.maximize, source, given)

    def verify(self, objective: Objective, start: Callable[[Integers], Floats], particles: int) -> None:
        assert isinstance(objective, UserObjective)
        # n differs from dim, so that a transposed answer shows.
        ids = np.arange(min(PROBED_PARTICLES + (self.dim == PROBED_PARTICLES), particles))
        x, (value, gradient) = start(ids), objective.functions
        here = _probe("value", value, x, ids, (len(ids),))
        slopes = _probe("gradient", gradient, x, ids, x.shape)
        if not self.check:
            return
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


def _probe(name: str, function: Function, x: Floats, ids: Integers, shape: tuple[int, ...]) -> Floats:
    copy = x.copy()
    try:
        answer = np.asarray(function(copy, ids), float)
    except Exception as error:
        raise InputError(f"objective: {name}(x, ids) raised {_explain(error)}") from error
    if answer.shape != shape:
        raise InputError(f"objective: for x of shape {x.shape}, {name} must return {shape}, not {answer.shape}.")
    if not np.array_equal(copy, x):
        raise InputError(f"objective: {name} changed x in place. Work on a copy.")
    if not np.isfinite(answer).all():
        raise InputError(f"objective: {name} is not finite at the starting positions. Check it, or [init].")
    return answer
