"""trajectory.nc, in netCDF's 64-bit-offset classic format.

Frames are appended and then counted in the header, so a kill at any moment leaves a file that opens.
HDF5 promises no such thing, and SciPy's writer holds every frame in memory.
"""

import os
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from distlangevin.results.checkpoint import Stream

LARGEST_FRAME = 2**31 - 4  # bytes
DIMENSIONS, VARIABLES, INT, DOUBLE = 10, 11, 4, 6  # netCDF's tags for two lists, and its codes for two types
FRAME_COUNT_AT = 4  # bytes from the start


def _integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}i", *values)


def _name(text: str) -> bytes:
    return _integers(len(text)) + text.encode() + bytes(-len(text) % 4)


def _header(nodes: int, dim: int, length: int = 0) -> bytes:
    """The offsets in the header depend on its own `length`, so it is built once to measure that, and then again."""
    no_attributes = _integers(0, 0)
    header = b"CDF\x02" + _integers(0, DIMENSIONS, 3)
    for name, extent in ("step", 0), ("particle", nodes), ("dim", dim):
        header += _name(name) + _integers(extent)
    header += no_attributes + _integers(VARIABLES, 2)
    header += _name("step") + _integers(1, 0) + no_attributes + _integers(INT, 4) + struct.pack(">q", length)
    header += _name("x") + _integers(3, 0, 1, 2) + no_attributes + _integers(DOUBLE, 8 * nodes * dim)
    header += struct.pack(">q", length + 4)
    return header if length else _header(nodes, dim, len(header))


def _frame_bytes(nodes: int, dim: int) -> int:
    return 4 + 8 * nodes * dim


def holds_frames(path: Path, nodes: int, dim: int, steps: range) -> bool:
    """Whether the file begins with a whole frame for each of the steps."""
    if not steps:
        return True
    header, size = _header(nodes, dim), _frame_bytes(nodes, dim)
    if not path.exists() or path.stat().st_size < len(header) + len(steps) * size:
        return False
    with path.open("rb") as file:
        after_count = FRAME_COUNT_AT + 4
        same_layout = file.read(len(header))[after_count:] == header[after_count:]
        file.seek(len(header) + (len(steps) - 1) * size)
        return same_layout and file.read(4) == _integers(steps[-1])


class TrajectoryFile:
    def __init__(self, path: Path, nodes: int, dim: int, kept_frames: int) -> None:
        header, self.frames = _header(nodes, dim), kept_frames
        self.file = path.open("r+b" if kept_frames else "w+b")
        if not kept_frames:
            self.file.write(header)
        self._write_frame_count()
        self.file.truncate(len(header) + kept_frames * _frame_bytes(nodes, dim))
        self.file.seek(0, os.SEEK_END)

    def append(self, step: int, stream: Stream) -> None:
        self.file.write(_integers(step))
        stream(lambda rows: self.file.write(np.ascontiguousarray(rows, ">f8").data))
        self.frames += 1
        self._write_frame_count()

    def close(self) -> None:
        with suppress(OSError):  # every whole frame is flushed; the rest of one that failed is not wanted
            self.file.close()

    def _write_frame_count(self) -> None:
        self.file.flush()
        os.pwrite(self.file.fileno(), _integers(self.frames), FRAME_COUNT_AT)
