"""Binding a function to its arguments, so that compiled code can call it knowing nothing else about it.

Every bound call has the C signature `int (slots, step, first, last)`. For a kernel we write a one-line
entry point that rebuilds the arguments from the integers at `slots`, and Numba caches it on disk. A plain
Python function gets the same arguments through a callback. So kernels, and users' NumPy code, mix freely.
"""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.extending import overload

from distlangevin.jit.intrinsics import float_from_bits  # entry points use this
from distlangevin.jit.kernel import OPTIONS, file_digest, is_compilable, is_ours, source_digest
from distlangevin.jit.lanes import Zero, zeros
from distlangevin.jit.slots import array_in, integer_in, view_in  # noqa: F401
from distlangevin.jit.views import View, whole

FAILED = -1  # a call returns 0 to go on, a positive status to halt its program, or this
Entry = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 4)
Addresses = tuple[int, int]  # how a kernel receives a call among its arguments
NUMBA_RAISED = "Your Numba function raised an exception or returned a wrong shape. Run it without Numba to see where."
_raised = threading.local()
# These modules define no kernel, which would have their digests taken.
for _module in (__name__, float_from_bits.__module__, array_in.__module__, zeros.__module__):
    file_digest(_module)

ENTRY = """
def {name}(slots, step, first, last):
    return _status({expression})
"""
# Our own kernels never raise, and a `try` would triple their time to compile. A user's code may.
GUARDED_ENTRY = (
    "@numba.njit(**OPTIONS)"
    + ENTRY
    + """
inner = {name}
def {name}(slots, step, first, last):
    try:
        return inner(slots, step, first, last)
    except Exception:
        return FAILED
"""
)


class Place(Enum):
    """Arguments that tell a kernel where it is."""

    STEP = "step"
    FIRST = "first"
    LAST = "last"


STEP, FIRST, LAST = Place.STEP, Place.FIRST, Place.LAST


class Constant(NamedTuple):
    """An integer that is compiled in, so that loops up to it unroll."""

    value: int


@dataclass(frozen=True)
class Call:
    entry: Any
    slots: np.ndarray
    arguments: tuple[Any, ...]  # held so that the addresses in `slots` stay valid

    @property
    def addresses(self) -> Addresses:
        return ctypes.c_void_p.from_buffer(self.entry).value or 0, self.slots.ctypes.data

    def __call__(self, step: int = 0, first: int = 0, last: int = 0) -> int:
        status: int = self.entry(self.slots.ctypes.data, step, first, last)
        if status == FAILED:
            raise vars(_raised).pop("error", RuntimeError(NUMBA_RAISED))
        return status


def bind(function: Callable[..., Any], *arguments: Any) -> Call:
    """Fix the arguments of a function: arrays, views, numbers, None, kernels, calls, or tuples of these."""
    if not is_compilable(function):
        return Call(Entry(_callback(function, arguments)), np.zeros(1, np.int64), arguments)
    writer = _Writer()
    expression = writer.write(function) + writer.write(arguments)
    entry = _compile(expression, tuple(writer.names.items()))
    return Call(entry.ctypes, np.array(writer.slots, np.int64), arguments)


def _callback(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., int]:
    def resolve(argument: Any, place: tuple[int, int, int]) -> Any:
        if isinstance(argument, View):
            return argument.at(*place)
        if isinstance(argument, Place):
            return place[(STEP, FIRST, LAST).index(argument)]
        return tuple(resolve(each, place) for each in argument) if type(argument) is tuple else argument

    def callback(_: int, step: int, first: int, last: int) -> int:
        try:
            return function(*resolve(arguments, (step, first, last))) or 0
        except BaseException as error:  # it cannot cross compiled frames; `Call` raises it again
            _raised.error = error
            return FAILED

    return callback


@dataclass
class _Writer:
    """Writes the expression that rebuilds an argument, and collects what the expression refers to."""

    slots: list[int] = field(default_factory=list)
    names: dict[str, Any] = field(default_factory=dict)

    def store(self, *values: int) -> int:
        """Returns the place of the first."""
        self.slots += values
        return len(self.slots) - len(values)

    def name(self, value: Any) -> str:
        name = f"{value.__name__.strip('<>')}_{len(self.names)}"
        self.names[name] = value
        return name

    def write(self, argument: Any) -> str:
        match argument:
            case np.ndarray():
                place = self.store(whole(argument).slots()[0], *argument.shape)
                return f"array_in(slots, {place}, {argument.ndim}, np.{argument.dtype.name})"
            case View(even=array):
                place = self.store(*argument.slots())
                first = f"first % {self.write(len(array))}" if argument.wraps else "first"
                return f"view_in(slots, {place}, {array.ndim}, np.{array.dtype.name}, step, {first}, last - first)"
            case Place() | Constant():
                return str(argument.value)
            case Call():
                return self.write(argument.addresses)
            case Zero():
                return f"zeros({argument.width}, {argument.ragged}, {argument.single})"
            case tuple():
                named = self.name(type(argument)) if type(argument) is not tuple else ""
                return f"{named}({''.join(self.write(each) + ', ' for each in argument)})"
            case float():
                return f"float_from_bits({self.write(int(np.float64(argument).view(np.int64)))})"
            case int() | np.integer():
                return f"integer_in(slots, {self.store(int(argument))})"
            case None:
                return "None"
        return self.name(argument)


def _status(returned: int | None) -> int:
    return returned or 0


@overload(_status, strict=False)
def _compiled_status(returned: Any) -> Any:
    return (lambda returned: 0) if returned == numba.none else (lambda returned: returned)


@cache
def _compile(expression: str, names: tuple[tuple[str, Any], ...]) -> Any:
    cached = all(is_ours(value) for _, value in names)
    origins = [(value.__module__, value.__qualname__) for _, value in names] + [(__name__, "")]
    stamp = [(origin, source_digest(origin[0])) for origin in origins] if cached else None
    # Each source and each type of processor has a cache file of its own. So stale code is never found, and processes
    # that race to write a file write the same thing.
    processor = cpu_target.target_context.codegen().magic_tuple()
    name = f"{names[0][0]}_{hashlib.sha256(repr((expression, stamp, processor)).encode()).hexdigest()[:20]}"
    source = (ENTRY if cached else GUARDED_ENTRY).format(name=name, expression=expression)
    scope = globals() | dict(names)
    exec(compile(source, __file__, "exec"), scope)
    return _with_cache(scope[name]) if cached else _cfunc(scope[name], cached=False)


def _cfunc(function: Callable[..., int], cached: bool) -> Any:
    return numba.cfunc("int32(int64, int64, int64, int64)", cache=cached, **OPTIONS)(function)


def _with_cache(function: Callable[..., int]) -> Any:
    """A cache that is damaged or cannot be written costs a compilation, and never the run."""
    try:
        return _cfunc(function, cached=True)
    except NumbaError:
        raise
    except Exception:
        with suppress(Exception):
            FunctionCache(function).flush()  # so that the next run writes this entry anew
        return _cfunc(function, cached=False)
