"""From a [sweep] table to its points."""

import itertools
import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distlangevin.config.document import Document, callables_in
from distlangevin.config.identity import digest
from distlangevin.config.schema import KINDS, OPTIONAL, PLAIN, Config, Top, parse
from distlangevin.errors import InputError, explain, nearest
from distlangevin.nested import leaves
from distlangevin.problem.observables import possible_columns
from distlangevin.results.folder import strict
from distlangevin.studies.fits import REPEATS
from distlangevin.studies.sweep_section import MOST_RUNS, SweepSection

CASE = "case"
SWEEPABLE = *Top.model_fields, *KINDS, *OPTIONAL, *(name for name in PLAIN if name != "design")


@dataclass(frozen=True)
class Choice:
    """One value on one axis of the grid."""

    changes: dict[str, Any]
    labels: dict[str, Any]  # what it puts in the table, by column


@dataclass(frozen=True)
class Run:
    point: int
    trial: int
    labels: dict[str, Any]
    changes: dict[str, Any]
    name: str  # of its folder; two runs share it only if they give the same result


@dataclass(frozen=True)
class Grid:
    document: Document  # without [sweep]
    section: SweepSection
    keys: list[str]
    runs: list[Run]
    has_stop: bool = False  # whether the runs are meant to end by meeting [stop]


def expand(document: Document, settings: Mapping[str, Any], ranks: int) -> Grid:
    """Every point is validated here, so that a typo stops the sweep before its first run."""
    tables = dict(document.changed(settings).tables)
    if "compare" in tables and "sweep" not in tables:
        raise InputError("The config has no [sweep] table. To run its [compare], use `distlangevin compare`.")
    section, axes = _axes(tables.pop("sweep", None), document, settings)
    if (count := section.trials * math.prod(map(len, axes))) > MOST_RUNS:
        raise InputError(f"[sweep] asks for {count:,} runs, and the limit is {MOST_RUNS:,}. Split the sweep.")
    base, runs = replace(document, tables=tables), []
    keys = [*dict.fromkeys(name for axis in axes for choice in axis for name in choice.labels)]
    section, has_stop = _with_x(section, keys), False
    for point, choices in enumerate(itertools.product(*axes)):
        changes = {name: value for choice in choices for name, value in choice.changes.items()}
        labels = {name: _label(value) for choice in choices for name, value in choice.labels.items()}
        try:
            changed = base.changed(changes)
            config = changed.validated()
            _check_figure(section, config)
            stem = digest_of(changed, config, ranks)
        except (InputError, OSError) as error:
            where = f" (At {describe(labels)}.)" if labels else ""
            raise InputError(explain(error) + where) from None
        has_stop |= config.stop.is_set
        for trial in range(section.trials):
            seed = config.seed + trial
            runs.append(Run(point, trial, labels, changes | {"seed": seed}, f"{stem[:16]}-seed{seed}"))
    return Grid(base, section, keys, runs, has_stop)


def describe(labels: Mapping[str, Any]) -> str:
    given = {name: value for name, value in labels.items() if value is not None}
    return ", ".join(str(value) if name == CASE else f"{name} = {value}" for name, value in given.items())


def _axes(table: Any, document: Document, settings: Mapping[str, Any]) -> tuple[SweepSection, list[list[Choice]]]:
    if not isinstance(table, Mapping):
        raise InputError('The config has no [sweep] table. Add one, such as "graph.nodes" = [16, 32, 64].')
    own = {name: value for name, value in table.items() if name in SweepSection.model_fields}
    section = parse(SweepSection, own, "sweep", document.folder)
    lists = _dotted({name: value for name, value in table.items() if name not in own})
    axes = [_case_axis(section.cases, lists)] if section.cases else []
    for name, values in lists.items():
        if name.partition(".")[0] not in SWEEPABLE:
            hint = nearest(name.partition(".")[0], [*SweepSection.model_fields, *SWEEPABLE])
            raise InputError(f"Unknown key {name!r} in [sweep]. {hint}")
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise InputError(f"sweep.{name} must be a list of one or more values, in square brackets.")
        # What the user sets outranks the list, also inside a whole table that the list puts in.
        inside = {dotted: value for dotted, value in settings.items() if dotted.startswith(f"{name}.")}
        options = [{name: value} | inside for value in ([settings[name]] if name in settings else values)]
        axes.append([Choice(changes, _dotted(changes)) for changes in options])
    return section, axes


def _case_axis(cases: list[dict[str, Any]], lists: Mapping[str, Any]) -> list[Choice]:
    axis: dict[str, Choice] = {}
    for number, case in enumerate(cases, 1):
        changes = _dotted(case)
        name = changes.pop("name", None)
        if not isinstance(name, str) or name in axis:
            raise InputError(f'sweep.cases: case {number} needs a name of its own, such as name = "case {number}".')
        if twice := changes.keys() & lists.keys():
            raise InputError(f"sweep.cases: {name!r} sets {min(twice)}, which [sweep] also lists. Remove one.")
        axis[name] = Choice(changes, {CASE: name})
    return [*axis.values()]


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    return dict(leaves(table, into_lists=False))


def _label(value: Any) -> Any:
    """The value as one cell of the table: a number or text as it is, and anything else as its text."""
    plain = strict(value)
    return plain if isinstance(plain, str | int | float | None) else str(plain)


def _with_x(section: SweepSection, keys: list[str]) -> SweepSection:
    if section.y is None or section.x in keys:
        return section
    varied = [name for name in keys if name not in REPEATS] or keys
    if not varied:
        raise InputError('sweep.y needs a key to plot against. List one, such as "dynamics.sigma" = [0.5, 1.0].')
    if section.x is not None or len(varied) > 1:
        raise InputError(f"sweep.x must name the swept key to plot against. {nearest(section.x or '', varied)}")
    return section.model_copy(update={"x": varied[0]})


def _check_figure(section: SweepSection, config: Config) -> None:
    if section.y is not None and section.y not in (columns := possible_columns(config, section.y)):
        hint = "It needs record.mean = true." if section.y.startswith("mean_") else nearest(section.y, columns)
        raise InputError(f"sweep.y: the runs have no column {section.y!r}. {hint}")
    if section.figure == "gap" and not config.stop.is_set:
        raise InputError('sweep.figure = "gap" needs a tolerance, such as consensus_error = 1e-12 in [stop].')
    recorded = config.record.gradient_norm or config.stop.gradient_norm is not None
    if section.error == "gradient_norm" and not recorded:
        raise InputError('sweep.error = "gradient_norm" needs record.gradient_norm = true.')


def digest_of(document: Document, config: Config, ranks: int) -> str:
    """Text that is the same for two runs only if they differ in nothing but the seed."""
    if callables_in(document):  # Nothing tells whether Python code has changed, so its runs are always new.
        return uuid.uuid4().hex
    return digest(config, ranks)
