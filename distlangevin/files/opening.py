"""Opening users' files, gzipped or not, so that every failure names the file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from distlangevin.errors import InputError


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: that of roads.CSV.gz is .csv."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path, mode: str = "rb", encoding: str | None = None) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, mode, encoding=encoding) as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {reason}. Check the path and the file.") from None


def read_text(path: Path) -> str:
    with opened(path, "rt", "utf-8-sig") as stream:
        return stream.read()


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
