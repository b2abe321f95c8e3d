"""checkpoint.npz: a zip of `meta.json` and one .npy for each field, in particle order. Zip keeps a CRC of each."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError

CHECKPOINT_VERSION = 2
META, OWNERS = "meta.json", "_owners.npy"

Stream = Callable[[Callable[[Floats], object]], None]  # hands all particles' rows to its argument, in chunks


class Member(NamedTuple):
    """An array of a checkpoint, on its way from the ranks."""

    shape: tuple[int, int]
    stream: Stream


def npy_writer(file: IO[bytes], shape: tuple[int, ...], dtype: str = "float64") -> Callable[[Floats], object]:
    """Start a .npy. The function returned appends rows."""
    stored = np.dtype(dtype).newbyteorder("<").str
    np.lib.format.write_array_header_1_0(file, {"descr": stored, "fortran_order": False, "shape": shape})
    return lambda rows: file.write(np.ascontiguousarray(rows, stored).data.cast("B"))


def write_checkpoint(
    file: IO[bytes], meta: dict[str, Any], members: dict[str, Member], owners: Integers | None
) -> None:
    """`owners` is kept where the partition depends on the run's history."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(META, json.dumps({"format_version": CHECKPOINT_VERSION, **meta}))
        for name, (shape, stream) in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                stream(npy_writer(member, shape))
        if owners is not None:
            with archive.open(OWNERS, "w", force_zip64=True) as member:
                np.save(member, owners)


class Checkpoint:
    """A checkpoint whose checksums hold."""

    def __init__(self, path: Path) -> None:
        try:
            self.archive = zipfile.ZipFile(path)
            if damaged := self.archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            self.meta: dict[str, Any] = json.loads(self.archive.read(META))
            version = self.meta["format_version"]
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError) as error:
            raise InputError(f"{path} is damaged: {error}. Restore it, or start again with --overwrite.") from None
        if version > CHECKPOINT_VERSION:
            raise InputError(f"{path} was written by a later distlangevin. Upgrade to resume it.")

    def reader(self, name: str) -> Callable[[int], Floats]:
        """A function that returns a field's next rows."""
        member = self.archive.open(f"{name}.npy")
        np.lib.format.read_magic(member)
        (_, dim), _, _ = np.lib.format.read_array_header_1_0(member)
        return lambda count: np.frombuffer(member.read(8 * count * dim), "<f8").reshape(count, dim)

    def owners(self, ranks: int) -> Integers | None:
        if OWNERS not in self.archive.namelist() or self.meta["ranks"] != ranks:
            return None
        return np.lib.format.read_array(self.archive.open(OWNERS), allow_pickle=False)
