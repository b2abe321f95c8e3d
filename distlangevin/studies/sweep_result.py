"""What a sweep returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from distlangevin.report.draws import DrawCost, draw_costs
from distlangevin.report.runs import Row, gather
from distlangevin.results.result import Result, load
from distlangevin.studies.grid import describe
from distlangevin.studies.sweep_section import SweepSection

if TYPE_CHECKING:
    import pandas


@dataclass
class Sweep:
    keys: list[str]  # the swept columns
    rows: list[Row] = field(repr=False)
    fits: list[Row] = field(repr=False)
    section: SweepSection = field(repr=False)
    folder: Path | None
    planned: int  # how many rows the whole sweep has
    interrupted: bool
    figures: list[Path] = field(default_factory=list)
    points: list[Row] = field(default_factory=list, repr=False)  # `sweep.y` at each point, with its interval
    held: list[Result | None] = field(default_factory=list, repr=False)  # with no folder, each row's result

    @property
    def complete(self) -> bool:
        return len(self.rows) == self.planned and all(row["status"] != "interrupted" for row in self.rows)

    @property
    def cost(self) -> str:
        """The column to show. Runs on one rank send nothing, so their edge messages stand in."""
        alone = all(row["ranks"] in (1, None) for row in self.rows)
        return "edge_messages" if alone and self.section.cost.startswith("mpi") else self.section.cost

    @property
    def draws(self) -> list[DrawCost]:
        """What a draw costs at each point that sampled a posterior."""
        return draw_costs(gather(self).settings) if any(row.get("ess") for row in self.rows) else []

    def name_of(self, row: Row) -> str:
        return describe({name: row[name] for name in self.keys})

    @cached_property
    def table(self) -> pandas.DataFrame:
        """A row for each run, as in sweep.csv."""
        import pandas

        return pandas.DataFrame(self.rows)

    @cached_property
    def results(self) -> list[Result | None]:
        """The result behind each row; None where the run was refused."""
        return [None if row["status"] == "refused" else self.result_at(place) for place, row in enumerate(self.rows)]

    def result_at(self, place: int) -> Result:
        """The result behind one row of a run that was not refused. One that is read from the folder is not kept."""
        result = self.held[place] if self.folder is None else load(self.folder / self.rows[place]["folder"])
        assert result is not None
        return result
