"""Telling distlangevin's own files from a user's files of the same names.

Every command that fills a folder first writes a JSON record there, such as a run's summary.json. The command's other
files are taken for its own only beside such a record.
"""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from distlangevin.errors import InputError
from distlangevin.results.checkpoint import META
from distlangevin.results.folder import CHECKPOINT, RESULT_FILES, SUMMARY

FORMAT_1_SWEEP_KEYS = {"format_version", "keys", "runs", "fits"}  # that record did not name the program


def read_record(path: Path) -> dict[str, Any] | None:
    """The content of a record that distlangevin wrote. None if the file is missing, damaged or someone else's."""
    try:
        record = json.loads(path.read_bytes())
    except OSError, ValueError, RecursionError:
        return None
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        return None
    versions = record.get("versions")
    names_the_program = isinstance(versions, dict) and "distlangevin" in versions
    return record if names_the_program or record.keys() == FORMAT_1_SWEEP_KEYS else None


def refuse_foreign(folder: Path, names: Iterable[str], record: str) -> None:
    """Refuse to write the named files or the record, if one is there already and the record is not ours."""
    if read_record(folder / record) is None:
        refuse_existing(folder / name for name in (*names, record))


def refuse_foreign_result(folder: Path, inputs: Iterable[str] = ()) -> None:
    """Refuse to write a run's files over a user's. If a crash has damaged the summary, the checkpoint stands in."""
    if not _is_checkpoint(folder / CHECKPOINT):
        refuse_foreign(folder, [*RESULT_FILES, *inputs], SUMMARY)


def refuse_existing(paths: Iterable[Path]) -> None:
    """Refuse to replace any of these files, unless it is empty."""
    for path in paths:
        if path.is_dir() or (path.exists() and path.stat().st_size):
            raise InputError(
                f"This would replace your own {path}, or a file that another command wrote. "
                "Move it, or choose another place with -o."
            )


def _is_checkpoint(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            meta = json.loads(archive.read(META))
    except OSError, zipfile.BadZipFile, KeyError, ValueError:
        return False
    return isinstance(meta, dict) and {"format_version", "identity", "totals"} <= meta.keys()
