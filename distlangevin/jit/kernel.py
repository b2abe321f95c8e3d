"""Marking functions as compilable, and telling when their compiled form has gone stale."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import is_jitted, register_jitable

# No fastmath: every operation rounds the same way in vector and scalar code, so a particle's path does
# not depend on where in a tile it falls. Kernels that want a fused multiply-add ask for one.
OPTIONS = {"error_model": "numpy"}
PACKAGE = __name__.partition(".")[0]
_kernels: set[Callable[..., Any]] = set()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call `function`. From Python it stays the plain function that it was."""
    _kernels.add(function)
    if is_ours(function):
        file_digest(function.__module__)
    # Only entry points are called from C, and a wrapper for that would compile the body once more.
    register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    return function


def is_compilable(function: object) -> bool:
    return callable(function) and (function in _kernels or is_jitted(function))


def is_ours(function: Callable[..., Any]) -> bool:
    """Only the package's own kernels are cached on disk: what a user's code depends on is unknown."""
    return str(function.__module__).partition(".")[0] == PACKAGE


@cache
def file_digest(module_name: str) -> bytes:
    """Taken as a module is imported, so that it describes the code that runs even if the file is replaced later."""
    return hashlib.sha256(Path(str(sys.modules[module_name].__file__)).read_bytes()).digest()


@cache
def source_digest(module_name: str) -> str:
    """A digest of all that a module's kernels compile in: its source, its constants, and those of its callees.

    Numba's own cache looks only at the source.
    """
    digest, callees = hashlib.sha256(file_digest(module_name)), set()
    for name, value in vars(sys.modules[module_name]).items():
        if name.startswith("__"):
            continue
        if isinstance(value, type):
            digest.update(repr(getattr(value, "_fields", ())).encode())  # kernels index named tuples by place
        elif callable(value) and str(getattr(value, "__module__", "")).startswith(PACKAGE):
            callees.add(value.__module__)
        elif _is_constant(value):
            digest.update(repr((name, value.tolist() if isinstance(value, np.ndarray) else value)).encode())
    for callee in sorted(callees - {module_name}):
        digest.update(source_digest(callee).encode())
    return digest.hexdigest()


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.generic | np.ndarray)
