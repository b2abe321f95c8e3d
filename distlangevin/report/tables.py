"""The report's tables, and their CSV and LaTeX forms."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distlangevin.files.edge_lists import FORMULA
from distlangevin.report.draws import draw_costs, draw_table
from distlangevin.report.runs import Row, Study, label_of
from distlangevin.results.card import figure_text
from distlangevin.results.curves import METHOD_COSTS

MEASURES = "step", "suboptimality", "distance", "loss", "loss_at_mean", "consensus_error", "test_loss", "test_accuracy"
COSTS = *METHOD_COSTS, "edge_messages", "mpi_messages", "mpi_bytes"
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # at the start of a row, \\ would take these as its own
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    columns: list[str]
    rows: list[list[Any]]

    @property
    def numeric(self) -> list[bool]:
        return [not any(isinstance(row[n], str) for row in self.rows) for n in range(len(self.columns))]

    def save(self, folder: Path) -> None:
        with (folder / f"{self.name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(map(csv_cell, row) for row in [self.columns, *self.rows])
        head, *body = (" & ".join(map(_latex_cell, row)) + r" \\" for row in [self.columns, *self.rows])
        opening = rf"\begin{{tabular}}{{{''.join('r' if n else 'l' for n in self.numeric)}}}"
        lines = [opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
        (folder / f"{self.name}.tex").write_text("\n".join(lines), "utf-8")


def text_table(rows: Iterable[Iterable[Any]], header: Iterable[str]) -> str:
    lines = [[*map(figure_text, row)] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("   ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _latex_cell(value: Any) -> str:
    if value is None or isinstance(value, str | bool):
        return figure_text(value).translate(LATEX)
    number = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", figure_text(value))
    return f"${number.replace(',', '{,}')}$"


def _table(name: str, title: str, rows: list[Row], columns: list[str]) -> Table:
    kept = [column for column in dict.fromkeys(columns) if any(row.get(column) is not None for row in rows)]
    return Table(name, title, kept, [[row.get(column) for column in kept] for row in rows])


def tables(study: Study) -> Iterator[Table]:
    summary = study.settings[0].first.summary
    if len(study.rows) == 1 and (costs := summary.get("accounting", {}).get("costs")):
        error = summary["accounting"].get("costs_error", "error").replace("_", " ")
        columns = [name for name in costs[0] if name == "step" or costs[-1][name]]
        yield _table("costs", f"The cost of each tenfold fall in the {error}", costs, columns)
    if study.comparison is not None and (methods := study.comparison["methods"]):
        columns = [name for name in methods[0] if name != "message" and any(row[name] for row in methods)]
        yield _table("methods", "Each method's median cost of reaching the tolerance", methods, columns)
    if study.comparison is None and (draws := draw_table(draw_costs(study.settings))):
        yield _table("draws", "The cost of an independent draw", draws, [*draws[0]])
    trials = ["trial", "seed"] if len(study.rows) > len(study.settings) else []
    columns = ["run", *study.keys, *trials, "status", "ranks", "lambda2", *MEASURES, *COSTS]
    yield _table("runs", "The last step of each run", study.rows, columns)
    if fits := [fit | {"runs": label_of(fit["group"]) or "all"} for fit in study.fits if "exponent" in fit]:
        columns = ["runs", "cost", "exponent", "low", "high", "points", "left_out"]
        yield _table("fits", "Cost as a power of the gap, with 95% intervals", fits, columns)
    if len(study.rows) == 1 and summary["ranks"] > 1 and "ledger" in summary:
        accounts = [{"purpose": name} | account for name, account in summary["ledger"].items()]
        columns = ["purpose", "messages", "bytes", "collectives"]
        yield _table("ledger", "MPI traffic, by purpose", accounts, columns)
