"""series.csv: a row per recorded step, with floats in full precision.

A cell is empty, and reads as NaN, where its column was not being recorded.
"""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from distlangevin.errors import InputError

Columns = dict[str, np.ndarray]
# The first four are the method's own, and the rest depend on the rank count.
COST_COLUMNS = "rounds", "edge_messages", "edge_bytes", "gradients", "halo_states", "mpi_messages", "mpi_bytes"
CHUNK_BYTES = 1 << 21


def column_names(extras: list[str]) -> list[str]:
    energy = ["energy"] if "energy" in extras else []
    others = [name for name in extras if name not in ("energy", "network_seconds")]
    network = ["network_seconds"] if "network_seconds" in extras else []
    measures = ["loss", "loss_at_mean", *energy, "consensus_error", *others]
    return ["step", "time", *measures, *COST_COLUMNS, *network]


def header_text(names: list[str]) -> str:
    return ",".join(names) + "\n"


def rows_text(columns: Columns, names: list[str]) -> str:
    """The rows under a header of these names."""
    empty = [""] * len(columns["step"])
    cells = [map(repr, columns[name].tolist()) if name in columns else empty for name in names]
    return "".join(",".join(row) + "\n" for row in zip(*cells, strict=True))


def series_text(columns: Columns) -> str:
    return header_text([*columns]) + rows_text(columns, [*columns])


class SeriesFile:
    """Reads a series in chunks, so that a long one need not fit in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.header = file.readline()
        self.names = [name.strip() for name in self.header.decode("utf-8-sig", "replace").split(",")]
        if "step" not in self.names or "" in self.names or not self.header.endswith(b"\n"):
            raise InputError(f"{path} is damaged: its first line is not the header of a series. Restore it.")

    def lines(self, limit: int | None = None) -> Iterator[list[bytes]]:
        """The first rows, or all of them. An unfinished last line is left out, as a run may be writing it."""
        with self.path.open("rb") as file:
            file.readline()
            count = 0
            while count != limit and (lines := file.readlines(CHUNK_BYTES)):
                unfinished = not lines[-1].endswith(b"\n")
                if unfinished:
                    lines.pop()
                if limit is not None:
                    lines = lines[: limit - count]
                count += len(lines)
                if lines:
                    yield lines
                if unfinished:
                    return

    def parse(self, lines: list[bytes]) -> Columns:
        text = b"".join(lines).replace(b"\r\n", b"\n")
        # Matches cannot overlap, so a run of empty cells takes two passes.
        text = text.replace(b",,", b",nan,").replace(b",,", b",nan,").replace(b",\n", b",nan\n")
        try:
            table = np.loadtxt(io.BytesIO(text), [(name, float) for name in self.names], delimiter=",", ndmin=1)
        except ValueError:
            raise InputError(
                f"{self.path} is damaged: a row does not hold {len(self.names)} numbers. Restore it."
            ) from None
        first_row = text.partition(b"\n")[0].split(b",")
        columns = {name: table[name].copy() for name in self.names}
        for name, cell in zip(self.names, first_row, strict=False):
            # Counts are written with no decimal point. A prediction's counts may be expectations, and so not whole.
            if cell.isdigit() and np.array_equal(columns[name], np.floor(columns[name])):
                columns[name] = columns[name].astype(int)
        return columns

    def rearranged(self, lines: list[bytes], names: list[str]) -> bytes:
        """The same cells, under a header of other names."""
        rows = (dict(zip(self.names, line.strip().split(b","), strict=True)) for line in lines)
        return b"".join(b",".join(row.get(name, b"") for name in names) + b"\n" for row in rows)


def joined(chunks: list[Columns]) -> Columns:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def read_series(path: Path) -> Columns:
    """The complete rows. A run that has only just begun has none."""
    if not path.exists() or not path.stat().st_size:
        return {name: np.zeros(0) for name in column_names([])}
    series = SeriesFile(path)
    chunks = [series.parse(lines) for lines in series.lines()]
    return joined(chunks) if chunks else {name: np.zeros(0) for name in series.names}
