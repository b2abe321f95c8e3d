"""From `record.observables`, `record.mean` and the levels in [stop] to the columns that a run records."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.config.schema import Config
from distlangevin.engine.observable_plan import Observable, ObservablePlan
from distlangevin.engine.settings import MEASURES
from distlangevin.errors import InputError, nearest
from distlangevin.objectives.generators import generators_kept
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_code import functions_in
from distlangevin.results.series import column_names

MOST_COLUMNS = 1000
COORDINATE = re.compile(r"mean_(0|[1-9][0-9]{0,17})")
STUDY_COLUMNS = "case", "seed", "steps", "trial", "lambda2", "ranks", "status", "message", "folder"
BUILT_IN = column_names([*MEASURES, "order_parameter", "network_seconds"])
TAKEN = {*BUILT_IN, "mean", *STUDY_COLUMNS}


def plan_observables(config: Config, dim: int, start: Callable[[Integers], Floats]) -> ObservablePlan:
    """`start` gives the starting positions of some particles, where the user's functions are tried."""
    functions = _listed(config.record.observables)
    if len(functions) + (dim if config.record.mean else 0) > MOST_COLUMNS:
        raise InputError(
            f"record.mean and record.observables may add {MOST_COLUMNS:,} columns, but a particle has {dim:,} "
            f"coordinates and there are {len(functions):,} observables. Record just those that you need."
        )
    if functions:
        # The count of rows differs from dim, so that a function of one particle cannot pass for a function of rows.
        count = 4 if dim == 3 else 3
        x = start(np.zeros(1, int)) + 0.01 * np.random.default_rng(0).random((count, dim))
        functions = [_with_calling_convention(each, x) for each in functions]
    matches = filter(None, map(COORDINATE.fullmatch, config.stop.watched))
    watched = {int(match[1]) for match in matches if int(match[1]) < dim}
    coordinates = range(dim) if config.record.mean else sorted(watched)
    is_kuramoto = config.interaction is not None and config.interaction.kind == "kuramoto"
    plan = ObservablePlan(tuple(functions), tuple(coordinates), dim if is_kuramoto else 0)
    if unknown := [name for name in config.stop.watched if name not in plan.columns]:
        means = "mean_0" if dim == 1 else f"mean_0 to mean_{dim - 1}"
        hint = nearest(unknown[0], plan.columns) if plan.columns else ""
        raise InputError(
            f"stop: a level needs an observable, order_parameter or a coordinate of the mean ({means}), but this run "
            f"has no {unknown[0]!r}. {hint}".strip()
        )
    return plan


def possible_columns(config: Config, wanted: str) -> set[str]:
    """The columns that a run may have, as far as its config tells. `wanted` is among them unless it is surely not."""
    given = config.record.observables
    is_coordinate = COORDINATE.fullmatch(wanted) and (config.record.mean or wanted in config.stop.watched)
    names = {*BUILT_IN, *(given if isinstance(given, dict) else ())}
    return names | {wanted} if is_coordinate or isinstance(given, Path) else names


def _listed(given: Path | dict[str, Any] | None) -> Sequence[Observable]:
    if isinstance(given, Path):
        source = SourceFile(given, given.read_bytes())
        observables = [Observable(name, source) for name in _public_functions(source)]
    else:
        paths = {code for code in (given or {}).values() if isinstance(code, Path)}
        sources = {path: SourceFile(path, path.read_bytes()) for path in paths}
        observables = [
            Observable(name, sources[code] if isinstance(code, Path) else code) for name, code in (given or {}).items()
        ]
    for name in (each.name for each in observables):
        if not name.isidentifier():
            raise InputError(f"record.observables: {name!r} must be a name of letters, digits and underscores.")
        if name in TAKEN or COORDINATE.fullmatch(name):
            raise InputError(f"record.observables: {name} is already the name of a column. Choose another.")
    return observables


def _public_functions(source: SourceFile) -> list[str]:
    """Those that the file itself defines, with no leading underscore."""
    defined = functions_in(source)
    names = [
        name
        for name, value in defined.items()
        if inspect.isfunction(getattr(value, "py_func", value))
        and value.__module__ == defined["__name__"]
        and not name.startswith("_")
    ]
    if not names:
        raise InputError(f"record.observables: {source.path} defines no function. Add one, such as `def first(x):`.")
    return names


def _with_calling_convention(observable: Observable, x: Floats) -> Observable:
    """The observable, once it is known whether it takes rows or a single particle."""
    function = observable.as_written()
    with generators_kept(function):  # trying it must not change the run's draws
        as_rows = _failure(function, x, {(len(x),), (len(x), 1)})
        if as_rows is None:
            _refuse_mixing(observable, x)
            return observable
        if (as_particle := _failure(function, x[0], {(), (1,)})) is None:
            return replace(observable, takes_rows=False)
    raise InputError(
        f"record.observables: {observable.name} must give one number for each particle. For rows of shape {x.shape} it "
        f"{as_rows}, and for one particle it {as_particle}."
    )


def _failure(function: Callable[[Floats], Any], x: Floats, shapes: set[tuple[int, ...]]) -> str | None:
    try:
        with np.errstate(all="ignore"):
            answer = np.asarray(function(x.copy()))
    except Exception as error:
        return f"raised {type(error).__name__}: {error}"
    if answer.dtype.kind not in "biuf":
        return "returned something other than real numbers"
    return None if answer.shape in shapes else f"returned the shape {answer.shape}"


def _refuse_mixing(observable: Observable, x: Floats) -> None:
    """A function that looks across rows would see only some particles, and so depend on the rank count."""
    function, moved = observable.as_written(), x.copy()
    moved[1:] += 1
    with np.errstate(all="ignore"):
        before, after = (np.ravel(function(rows))[0] for rows in (x.copy(), moved))
    if not np.isclose(before, after, equal_nan=True):
        raise InputError(
            f"record.observables: {observable.name} must depend on a particle's own row alone, and not on chance. "
            "Give its sums and means axis=1."
        )
