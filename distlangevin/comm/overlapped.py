"""A sum over the ranks that goes on while they work."""

import numpy as np

from distlangevin.arrays import Bytes, Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.native import REQUEST_BYTES, STATUS_BYTES, Native, function_address, native
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.intrinsics import address_of, call_for_int
from distlangevin.jit.kernel import kernel


def overlapped_summation(channel: Channel, numbers: Floats, purpose: Purpose) -> tuple[Call, Call]:
    """Collective when called. `numbers` must be left alone from the first call until the second has made them sums."""
    mpi, request, status = native(channel), np.zeros(REQUEST_BYTES, np.uint8), np.zeros(STATUS_BYTES, np.uint8)
    count = channel.ledger.collectives[purpose : purpose + 1]
    start = bind(_start, function_address("MPI_Iallreduce"), mpi, numbers, request, count)
    return start, bind(_wait, mpi, request, status)


@kernel
def _start(function: int, mpi: Native, numbers: Floats, request: Bytes, count: Integers) -> None:
    data = mpi.in_place, address_of(numbers), len(numbers), mpi.double
    call_for_int(function, (*data, mpi.add, mpi.communicator, address_of(request)))
    count[0] += 1


@kernel
def _wait(mpi: Native, request: Bytes, status: Bytes) -> None:
    call_for_int(mpi.waitall, (1, address_of(request), address_of(status)))
