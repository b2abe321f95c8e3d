"""What a study is: runs to make over many seeds, and what it concludes from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from distlangevin.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Sample = dict[str, NDArray[Any]]  # a case's measurements, each with a row per seed
Samples = Mapping[Any, Sample]  # under the keys of the study's cases
Table = Mapping[str, Any]  # columns of one length; a single value fills its column


@dataclass(frozen=True, eq=False)
class Case:
    """A shipped config with some changes. Studies that hold the same case share its runs."""

    config: str
    changes: Mapping[str, Any]
    measure: Callable[[Result], Mapping[str, Any]]
    once: bool = False  # an illustration, run for the first seed only


@dataclass(frozen=True)
class Claim:
    statement: str
    measured: str
    criteria: Mapping[str, bool]  # each in words, and whether the runs meet it

    @property
    def verdict(self) -> str:
        met = self.criteria.values()
        if all(met):
            return "holds"
        return "holds in part" if any(met) else "does not hold"

    @property
    def checklist(self) -> list[str]:
        return [f"{'met' if met else 'not met'}: {criterion}" for criterion, met in self.criteria.items()]


@dataclass(frozen=True)
class Findings:
    claims: Sequence[Claim]
    numbers: Mapping[str, Any]  # what the claims rest on
    tables: Sequence[Table]  # what the figure shows
    figure: Figure


@dataclass(frozen=True)
class PaperStudy:
    seeds: int
    cases: Mapping[Any, Case]
    conclude: Callable[[Samples], Findings]
