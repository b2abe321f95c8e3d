"""series.csv: a row per recorded step, with floats in full precision."""

import io
import os
from pathlib import Path

import numpy as np

Columns = dict[str, np.ndarray]
WHOLE_NUMBERS = {"step", "clusters", "edge_messages", "halo_states", "mpi_messages", "mpi_bytes"}


def column_names(extras: list[str]) -> list[str]:
    measures = ["loss", "loss_at_mean", *extras[: "energy" in extras], "consensus_error", *extras["energy" in extras :]]
    return ["step", "time", *measures, "edge_messages", "halo_states", "mpi_messages", "mpi_bytes"]


def series_text(columns: Columns, header: bool) -> str:
    rows = zip(*(map(repr, column.tolist()) for column in columns.values()), strict=True)
    return "".join(",".join(row) + "\n" for row in ([columns, *rows] if header else rows))


def read_series(path: Path) -> Columns:
    """The complete rows: a run may be writing the last one."""
    content = path.read_bytes() if path.exists() else b""
    head, _, body = content[: content.rfind(b"\n") + 1].decode().partition("\n")
    names = head.strip().split(",") if head else column_names([])
    # A prediction's counts may be expectations, and so not whole.
    first = body[: body.find("\n")].strip().split(",") if body else ["0"] * len(names)
    types = [(n, int if n in WHOLE_NUMBERS and cell.isdigit() else float) for n, cell in zip(names, first, strict=True)]
    table = np.loadtxt(io.StringIO(body), types, delimiter=",", ndmin=1) if body else np.zeros(0, types)
    return {name: table[name].copy() for name in names}


def truncate_series(path: Path, step: int) -> None:
    """Drop the rows from `step` on."""
    with path.open("rb") as file:
        length = len(file.readline())
        for line in file:
            first = line.partition(b",")[0]
            if not line.endswith(b"\n") or not first.isdigit() or int(first) >= step:
                break
            length += len(line)
    os.truncate(path, length)
