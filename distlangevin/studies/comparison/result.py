"""What a comparison returns."""

from __future__ import annotations  # or `inspect.signature` would look up names that load on first use

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distlangevin.report.comparison import comparison_figure, outcome_table, ranking
from distlangevin.report.runs import Row, gather
from distlangevin.report.tables import text_table
from distlangevin.results.result import Result
from distlangevin.studies.comparison.goal import Goal
from distlangevin.studies.comparison.tuning import Tuning

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Comparison:
    goal: Goal
    trials: int
    methods: list[Row]  # as in compare.csv
    runs: list[Row]  # a row for each trial, as a sweep has
    tunings: dict[str, Tuning]
    folder: Path | None
    planned: int  # how many methods the whole comparison has
    interrupted: bool
    held: list[Result | None] = field(default_factory=list)  # with no folder, the result of each trial
    figures: list[Path] = field(default_factory=list)

    def __repr__(self) -> str:
        """The table and the ranking, as the command prints them."""
        return "\n".join([text_table(*outcome_table(self.record)), "", *ranking(self.record)])

    @property
    def complete(self) -> bool:
        return len(self.methods) == self.planned

    @property
    def record(self) -> dict[str, Any]:
        """What compare.json holds."""
        return asdict(self.goal) | {"trials": self.trials, "methods": self.methods, "runs": self.runs}

    @cached_property
    def table(self) -> pandas.DataFrame:
        """A row for each method, as in compare.csv."""
        import pandas

        table = pandas.DataFrame(self.methods)
        empty = [name for name in table if name != "message" and table[name].isna().all()]
        return table.astype(dict.fromkeys(empty, float))

    @cached_property
    def results(self) -> dict[str, list[Result]]:
        """The trials of each method that ran."""
        return {setting.label: setting.trials for setting in gather(self).settings}

    def figure(self) -> Figure:
        """The error against rounds, bytes and gradients, as in compare.png."""
        return comparison_figure(gather(self)).figure
