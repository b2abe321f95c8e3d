"""Marking functions as compilable, and telling when their compiled form has gone stale."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba.extending import is_jitted, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: every operation rounds the same way in vector and scalar code, so a particle's path does
# not depend on where in a tile it falls. Kernels that want a fused multiply-add ask for one.
OPTIONS = {"error_model": "numpy"}
PACKAGE = __name__.partition(".")[0]
_kernels: set[Callable[..., Any]] = set()


def kernel(function: Function) -> Function:
    """Let compiled code call `function`. From Python it stays the plain function that it was."""
    _kernels.add(function)
    register_jitable(forceinline=True, **OPTIONS)(function)
    return function


def is_compilable(function: object) -> bool:
    return callable(function) and (function in _kernels or is_jitted(function))


def is_ours(function: Callable[..., Any]) -> bool:
    """Only the package's own kernels are cached on disk: what a user's code depends on is unknown."""
    return str(function.__module__).partition(".")[0] == PACKAGE


@cache
def source_digest(module_name: str) -> str:
    """A digest of a module and of those whose kernels it calls. Numba's own cache overlooks the latter."""
    module = sys.modules[module_name]
    callees = {
        value.__module__
        for value in vars(module).values()
        if callable(value) and str(getattr(value, "__module__", "")).startswith(PACKAGE)
        if not isinstance(value, type)
    }
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for callee in sorted(callees - {module_name}):
        digest.update(source_digest(callee).encode())
    return digest.hexdigest()
