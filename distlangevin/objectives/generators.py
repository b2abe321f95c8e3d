"""Calling a user's random function without advancing its generators, so that looking at a run cannot change it."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba import _helperlib as numba_random  # Numba has no public way to read its generators' states
from numba.extending import is_jitted

LEAVES = (int, float, complex, str, bytes, type(None), np.generic, np.ndarray)
LIBRARIES = {"builtins", "numpy", "scipy", "numba", "pandas", "sklearn", "torch", "jax", "distlangevin"}


@contextmanager
def generators_kept(*functions: Any) -> Iterator[None]:
    """Undo the block's draws from the global generators, and from those that the functions refer to."""
    with ExitStack() as undo:
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        undo.callback(random.setstate, random.getstate())
        if (torch := sys.modules.get("torch")) is not None:
            undo.callback(torch.set_rng_state, torch.get_rng_state())
        for pointer in (numba_random.rnd_get_np_state_ptr(), numba_random.rnd_get_py_state_ptr()):
            undo.callback(numba_random.rnd_set_state, pointer, numba_random.rnd_get_state(pointer))
        for found in _reachable(functions):
            if isinstance(found, np.random.Generator):
                undo.callback(setattr, found.bit_generator, "state", found.bit_generator.state)
            elif isinstance(found, np.random.RandomState):
                undo.callback(found.set_state, found.get_state(legacy=False))
            elif type(found) is random.Random:
                undo.callback(found.setstate, found.getstate())
        yield


def _reachable(roots: tuple[Any, ...]) -> Iterator[Any]:
    """The objects that the roots' code can name, through closures, globals, containers and attributes."""
    seen: set[int] = set()
    waiting: list[tuple[Any, tuple[str, ...]]] = [(root, ()) for root in roots]
    while waiting:
        value, names = waiting.pop()
        if id(value) not in seen and not isinstance(value, LEAVES):
            if not isinstance(value, ModuleType):  # another function may use other names of a module
                seen.add(id(value))
            yield value
            if isinstance(value, FunctionType):
                names = _names_in(value.__code__)
            waiting += [(part, () if isinstance(value, ModuleType) else names) for part in _parts(value, names)]


def _parts(value: Any, names: tuple[str, ...]) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return [] if value and isinstance(value[0], float) else list(value)  # a list of numbers may be long
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(getattr(value, "__self__", None), np.random.Generator | np.random.RandomState | random.Random):
        return [value.__self__]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "builtins")
    if is_jitted(value) or str(origin).partition(".")[0] in LIBRARIES:
        return []
    if isinstance(value, ModuleType):
        return [vars(value).get(name) for name in names]
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or () if _is_filled(cell)]
        return [*map(value.__globals__.get, names), *cells, value.__defaults__, value.__kwdefaults__, vars(value)]
    return [*getattr(value, "__dict__", {}).values(), type(value)]


def _is_filled(cell: CellType) -> bool:
    return cell != CellType()


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return (*code.co_names, *inner)
