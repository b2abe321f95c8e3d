"""Putting a report's figures and tables into a folder that may also hold the user's own files."""

import hashlib
import json
import shutil
from pathlib import Path

import distlangevin
from distlangevin.results.folder import FORMAT_VERSION
from distlangevin.results.ownership import read_record, refuse_existing

RECORD = ".distlangevin-export.json"


def export_files(staged: Path, folder: Path) -> None:
    """Copy the staged files. One that is there already is replaced only if an export wrote it just as it is."""
    digests = (read_record(folder / RECORD) or {}).get("digests", {})
    new = {path.name: _digest(path) for path in staged.iterdir()}
    present = [name for name in new if (folder / name).exists()]
    refuse_existing(folder / name for name in present if _digest(folder / name) not in (digests.get(name), new[name]))
    for name in new:
        shutil.copyfile(staged / name, folder / name)
    versions = {"distlangevin": distlangevin.__version__}
    record = {"format_version": FORMAT_VERSION, "versions": versions, "digests": digests | new}
    (folder / RECORD).write_text(json.dumps(record), "utf-8")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
