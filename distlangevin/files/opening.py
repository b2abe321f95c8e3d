"""Opening users' files, compressed or not, so that every failure names the file."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from distlangevin.errors import InputError

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LARGEST_ENTRY = 1e70  # the norm of a Hessian takes an entry to the fourth power, which must not overflow


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: that of roads.CSV.gz is .csv."""
    return Path(path.stem if path.suffix.lower() in COMPRESSED else path.name).suffix.lower()


@contextmanager
def opened(path: Path, mode: str = "rb", encoding: str | None = None) -> Iterator[IO[Any]]:
    opener = COMPRESSED.get(path.suffix.lower(), open)
    try:
        with opener(path, mode, encoding=encoding) as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {reason}. Check the path and the file.") from None


def read_text(path: Path) -> str:
    with opened(path, "rt", "utf-8-sig") as stream:
        text: str = stream.read()
    if "\0" in text:  # pandas would end a cell there
        raise InputError(f"{path} holds NUL characters, so it is not UTF-8 text. Save it as UTF-8.")
    return text


@contextmanager
def parsing(source: object, kind: str, fix: str) -> Iterator[None]:
    """Report a library's failure to parse as bad input. Parsers raise every type on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".")[:200]
        raise InputError(f"{source} cannot be read as {kind} ({reason}). {fix}") from None


def refuse_masked(source: object, values: Any) -> None:
    """NumPy drops a mask without a word when it converts an array, and the hidden values would be used."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
        index = np.argwhere(values.mask)[0].tolist()
        raise InputError(f"{source}: the entry at {index} is masked. Fill in the masked entries, or remove them.")


def refuse_huge(source: object, values: Any) -> None:
    largest = max(values.max(), -values.min()) if values.size else 0
    if largest > LARGEST_ENTRY:
        raise InputError(f"{source} has an entry of size {largest:g}, and the limit is {LARGEST_ENTRY:g}. Rescale it.")
