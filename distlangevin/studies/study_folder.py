"""The folder of a sweep or a comparison: its table, its record and its figure."""

import csv
import io
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distlangevin.errors import InputError
from distlangevin.report.runs import Row
from distlangevin.report.tables import csv_cell
from distlangevin.results.folder import SUMMARY, Folder
from distlangevin.results.ownership import refuse_foreign

TABLE_LOCK_TIMEOUT = 600.0  # seconds: the tasks of a job array take turns to write the table


@dataclass(frozen=True)
class StudyFiles:
    stem: str  # of the files' names

    @property
    def record(self) -> str:
        return f"{self.stem}.json"

    @property
    def table(self) -> str:
        return f"{self.stem}.csv"

    @property
    def figures(self) -> list[str]:
        return [f"{self.stem}.png", f"{self.stem}.pdf"]

    def refuse_foreign(self, path: Path) -> None:
        """Refuse a folder that holds a single run, or something else under these names."""
        if (path / SUMMARY).exists():
            raise InputError(f"{path} holds the result of a single run. Choose another folder with -o.")
        refuse_foreign(path, [self.table, *self.figures], self.record)

    def claim(self, path: Path) -> Path:
        """Create the folder, and return its absolute path."""
        self.refuse_foreign(path)
        with closing(Folder(path, TABLE_LOCK_TIMEOUT)) as folder:
            return folder.path

    def write(self, folder: Folder, record: dict[str, Any], rows: list[Row], empty_header: Sequence[str]) -> None:
        """Any earlier figure is removed, as it must not outlive its table."""
        folder.write_record(self.record, record)
        text = io.StringIO()
        lines = [rows[0].keys() if rows else empty_header, *(row.values() for row in rows)]
        csv.writer(text).writerows(map(csv_cell, line) for line in lines)
        folder.write(self.table, text.getvalue().encode())
        folder.remove(*self.figures)
