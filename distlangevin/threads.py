"""One thread per process: ranks fill the cores, a crowded BLAS pool spins, and its rounding varies with its size."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own, which must be loaded to be limited

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """A context, or a decorator."""
    with _pools().limit(limits=1):
        yield
