"""A communicator that counts its messages. Only MPI's buffer calls are used: the pickling ones hide their messages."""

import io
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Bytes, Floats, Integers
from distlangevin.comm.launcher import interactive_step_variables, launched_size
from distlangevin.comm.ledger import Ledger, Purpose, book
from distlangevin.comm.missing import missing_library_message
from distlangevin.errors import InputError, explain

for variable in interactive_step_variables():  # with these, MPI would wait for the other tasks of the shell's step
    del os.environ[variable]
try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as missing:
    raise InputError(missing_library_message(str(missing))) from missing

LARGEST_MESSAGE = 1 << 30  # before MPI 4, a count is a C int
BLOCK_BYTES = 256  # collective calls count pickles in such blocks, so that one may exceed 2 GiB
SPIN_SECONDS = 0.01
REDUCTIONS = {"sum": MPI.SUM, "max": MPI.MAX}


def world() -> Any:
    """The communicator of all ranks, unless the launcher has failed to connect them."""
    if MPI.COMM_WORLD.size == 1 and launched_size() > 1:
        raise InputError(
            f"The launcher started {launched_size()} copies that cannot see each other: it does not belong to "
            f"the MPI library in use, {library()}. Use that library's mpirun, also inside a Slurm allocation; "
            "`distlangevin doctor` finds it."
        )
    return MPI.COMM_WORLD


def library() -> str:
    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}"


@contextmanager
def open_channel(communicator: Any = None) -> Iterator[Channel]:
    """Collective. An exception that only some ranks meet ends the whole job, as the others would hang."""
    channel = Channel((world() if communicator is None else communicator).Dup())
    channel.communicator.Set_errhandler(MPI.ERRORS_ARE_FATAL)  # compiled code does not check return codes
    try:
        yield channel
    except BaseException as error:
        if channel.size > 1 and error is not channel.refusal:
            plain = isinstance(error, OSError | InputError)
            report = f"error: {explain(error)}\n" if plain else f"Rank {channel.rank}:\n{traceback.format_exc()}"
            print(report, end="", file=sys.stderr, flush=True)
            time.sleep(0.1)  # launchers drop output that is still on its way when the job ends
            channel.communicator.Abort(1)
        raise
    finally:
        channel.communicator.Free()


def lone_channel() -> Channel:
    """For work that this rank does by itself."""
    return Channel(MPI.COMM_SELF)


def _wait_idly(request: Any) -> None:
    """MPI waits by spinning, which slows root where ranks share its core. So sleep through a long wait."""
    began = time.perf_counter()
    while not request.Test():
        if (waited := time.perf_counter() - began) > SPIN_SECONDS:
            time.sleep(min(waited / 50, SPIN_SECONDS))


@contextmanager
def _block_type() -> Iterator[Any]:
    block = MPI.BYTE.Create_contiguous(BLOCK_BYTES).Commit()
    try:
        yield block
    finally:
        block.Free()


class _Question(NamedTuple):
    function: Callable[[], Any]


def _attempt[T](function: Callable[[], T], rank: int) -> T | Exception:
    """A failure is returned, in a form that can be sent, since the other ranks wait for this one."""
    try:
        return function()
    except (InputError, OSError) as error:
        return InputError(explain(error))
    except MemoryError as error:
        return InputError(f"The problem does not fit in the memory of rank {rank}. {error}")
    except Exception:
        return RuntimeError(f"on rank {rank}:\n{traceback.format_exc()}")


class Channel:
    def __init__(self, communicator: Any) -> None:
        self.communicator = communicator
        self.rank: int = communicator.rank
        self.size: int = communicator.size
        self.is_root = self.rank == 0
        self.ledger = Ledger(self.size)
        self.everywhere: Sequence[object] = ()  # objects that each rank has its own copy of; never pickled
        self.refusal: InputError | None = None
        self._acting: Purpose | None = None  # on root, within `on_root`

    def on_root[T](self, action: Callable[[], T], purpose: Purpose = Purpose.SETUP) -> T:
        """Collective. Root acts; every rank gets its answer, or raises its InputError. Meanwhile root may `ask`."""
        answer: Any = None
        if self.is_root:
            self._acting = purpose
            try:
                answer = action()
            except InputError as error:
                answer = error
            self._acting = None
        while isinstance(answer := self.broadcast(answer, purpose), _Question):
            self.gather(_attempt(answer.function, self.rank), purpose)
        if isinstance(answer, InputError):
            self.refusal = answer
            raise answer
        return answer

    def ask[T](self, function: Callable[[], T]) -> list[T]:
        """For root, within `on_root`: what the function returns on each rank. The first rank's failure is raised."""
        if self._acting is None:
            raise RuntimeError("the other ranks answer questions only while they wait in on_root")
        self.broadcast(_Question(function), self._acting)
        own = _attempt(function, self.rank)
        answers: list[Any] = [own, *self.gather(None, self._acting)[1:]]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    @contextmanager
    def root_first(self) -> Iterator[None]:
        """Collective. Root goes through alone, so that it compiles and the others find the cache."""
        if not self.is_root:
            self.broadcast(None, Purpose.SETUP)
        yield
        if self.is_root:
            self.broadcast(None, Purpose.SETUP)

    def broadcast[T](self, item: T, purpose: Purpose) -> T:
        """Collective."""
        if self.size == 1:
            return item
        data = self._pickled(item, multiple=BLOCK_BYTES) if self.is_root else np.empty(0, np.uint8)
        length = np.array([len(data)])
        _wait_idly(self._collective(purpose).Ibcast(length))
        data = data if self.is_root else np.empty(length[0], np.uint8)
        with _block_type() as block:
            self._collective(purpose).Bcast([data, block])
        return item if self.is_root else self._unpickled(data)

    def gather[T](self, item: T, purpose: Purpose) -> list[T]:
        """Collective. Root gets every rank's item, and the others an empty list."""
        if self.size == 1:
            return [item]
        data, lengths = self._pickled(item, multiple=BLOCK_BYTES), np.zeros(self.size, np.int64)
        self._collective(purpose).Gather(np.array([len(data)]), lengths)
        joined = np.empty(lengths.sum(), np.uint8)
        with _block_type() as block:
            self._collective(purpose).Gatherv([data, block], [joined, lengths // BLOCK_BYTES, block])
        if not self.is_root:
            return []
        return [self._unpickled(part) for part in np.split(joined, lengths.cumsum()[:-1])]

    def gather_rows(self, rows: NDArray[Any], counts: Integers, purpose: Purpose) -> NDArray[Any]:
        """Collective. Root gets all rows, in order of rank. Only root's `counts` matter."""
        if self.size == 1:
            return rows
        joined = np.empty((counts.sum(), *rows.shape[1:]), rows.dtype)
        self._collective(purpose).Gatherv(rows, (joined, counts * int(np.prod(rows.shape[1:]))))
        return joined

    def scatter_rows(self, joined: Floats, counts: Integers, shape: tuple[int, int], purpose: Purpose) -> Floats:
        """Collective. The reverse of `gather_rows`; this rank's part has the given shape."""
        if self.size == 1:
            return joined
        rows = np.empty(shape)
        self._collective(purpose).Scatterv((joined, counts * shape[1]), rows)
        return rows

    def reduce(self, numbers: NDArray[Any], how: str, purpose: Purpose) -> NDArray[Any]:
        """Collective. Every rank gets the "sum" or the "max", in place."""
        if self.size > 1:
            self._collective(purpose).Allreduce(MPI.IN_PLACE, numbers, REDUCTIONS[how])
        return numbers

    def send(self, item: object, target: int, purpose: Purpose) -> None:
        """Arrays are sent from their own memory, so that a large block is not copied."""
        buffers: list[pickle.PickleBuffer] = []
        head = self._pickled(item, buffers.append)
        parts = [head, *(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)]
        for part in [np.array([len(part) for part in parts]).view(np.uint8), *parts]:
            for start in range(0, len(part), LARGEST_MESSAGE):
                self._post(part[start : start + LARGEST_MESSAGE], target, purpose).Wait()

    def receive(self, source: int, purpose: Purpose) -> Any:
        head, *buffers = (np.empty(size, np.uint8) for size in self._take(source, purpose).view(np.int64))
        for part in (head, *buffers):
            for start in range(0, len(part), LARGEST_MESSAGE):
                self.communicator.Recv(part[start : start + LARGEST_MESSAGE], source, purpose)
        return self._unpickled(head, buffers)

    def trade(self, outgoing: Mapping[int, NDArray[Any]], purpose: Purpose) -> list[Bytes]:
        """Send each of some ranks a message of any length, and return the one that each sends back."""
        requests = [self._post(data.reshape(-1).view(np.uint8), peer, purpose) for peer, data in outgoing.items()]
        began = time.perf_counter()
        incoming = [self._take(peer, purpose) for peer in outgoing]
        MPI.Request.Waitall(requests)
        self.ledger.waited[0] += time.perf_counter() - began
        return incoming

    def _post(self, data: Bytes, target: int, purpose: Purpose) -> Any:
        book(self.ledger.sent[purpose], target, len(data))
        return self.communicator.Isend(data, target, purpose)

    def _take(self, source: int, purpose: Purpose) -> Bytes:
        status = MPI.Status()
        self.communicator.Probe(source, purpose, status)
        data = np.empty(status.count, np.uint8)
        self.communicator.Recv(data, source, purpose)
        return data

    def _collective(self, purpose: Purpose) -> Any:
        self.ledger.collectives[purpose] += 1
        return self.communicator

    def _pickled(
        self, item: object, buffer_callback: Callable[[pickle.PickleBuffer], None] | None = None, multiple: int = 1
    ) -> Bytes:
        """Padded to a multiple of so many bytes. Unpickling ignores the padding."""
        stream, places = io.BytesIO(), {id(own): place for place, own in enumerate(self.everywhere)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: object) -> int | None:
                return places.get(id(part))

        Pickler(stream, protocol=5, buffer_callback=buffer_callback).dump(item)
        stream.write(bytes(-stream.tell() % multiple))
        return np.frombuffer(stream.getbuffer(), np.uint8)

    def _unpickled(self, data: Bytes, buffers: Sequence[Bytes] = ()) -> Any:
        everywhere = self.everywhere

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: int) -> object:
                return everywhere[place]

        return Unpickler(io.BytesIO(data.data), buffers=buffers).load()
