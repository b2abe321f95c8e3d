"""MPI's C functions, for calls from compiled code."""

import ctypes
from functools import cache
from typing import NamedTuple

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.channel import MPI, Channel
from distlangevin.comm.ledger import Purpose
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.intrinsics import address_of, call_for_float, call_for_int
from distlangevin.jit.kernel import kernel

# Handles are ints in MPICH and pointers in Open MPI.
REQUEST_BYTES, STATUS_BYTES = MPI._sizeof(MPI.Request), MPI._sizeof(MPI.Status)


class Native(NamedTuple):
    """Addresses of functions, and handles."""

    startall: int
    waitall: int
    isend: int
    irecv: int
    allreduce: int
    wtime: int
    byte: int
    double: int
    add: int
    in_place: int
    communicator: int


@cache
def function_address(name: str) -> int:
    # The process's own symbols come first, or a preloaded profiler would see none of these calls.
    function = getattr(ctypes.CDLL(None), name, None) or getattr(ctypes.CDLL(MPI.__file__), name)
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def native(channel: Channel) -> Native:
    words = {
        "startall": function_address("MPI_Startall"),
        "waitall": function_address("MPI_Waitall"),
        "isend": function_address("MPI_Isend"),
        "irecv": function_address("MPI_Irecv"),
        "allreduce": function_address("MPI_Allreduce"),
        "wtime": function_address("MPI_Wtime"),
        "byte": MPI.BYTE.handle,
        "double": MPI.DOUBLE.handle,
        "add": MPI.SUM.handle,
        "in_place": int(MPI.IN_PLACE),
        "communicator": channel.communicator.handle,
    }
    # Compiled code takes signed words, and mpi4py gives some handles as unsigned ones.
    return Native(**{name: ctypes.c_int64(word).value for name, word in words.items()})


@kernel
def now(mpi: Native) -> float:
    return call_for_float(mpi.wtime, ())


def summation(channel: Channel, numbers: Floats, purpose: Purpose) -> list[Call]:
    """Collective when called. Every rank's `numbers` become the sums over ranks."""
    if channel.size == 1:
        return []
    return [bind(_sum, native(channel), numbers, channel.ledger.collectives[purpose : purpose + 1])]


@kernel
def _sum(mpi: Native, numbers: Floats, count: Integers) -> None:
    arguments = mpi.in_place, address_of(numbers), len(numbers), mpi.double, mpi.add, mpi.communicator
    call_for_int(mpi.allreduce, arguments)
    count[0] += 1
