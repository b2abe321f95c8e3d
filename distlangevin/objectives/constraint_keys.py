"""The table objective.constraint."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from distlangevin.arrays import Floats
from distlangevin.errors import InputError, nearest
from distlangevin.objectives.constraints import Ball, Box, Simplex

KEYS = {"box": ("low", "high"), "ball": ("radius",), "simplex": ()}
Bound = float | list[float] | None  # one number, or one for each constrained coordinate


class Constraint(BaseModel):
    """Not a `Section`, because a bound may be infinite and the kind is one of its keys."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Literal["box", "ball", "simplex"]
    low: Bound = None
    high: Bound = None
    radius: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        table = {"kind": table} if isinstance(table, str) else table
        if not isinstance(table, Mapping) or not isinstance(table.get("kind"), str):
            raise ValueError('write it as a table with a kind, such as {kind = "box", low = 0, high = 1}')
        kind = table["kind"]
        if kind not in KEYS:
            raise ValueError(f"the kind {kind!r} is unknown. {nearest(kind, KEYS)}")
        given = {name: np.asarray(value).tolist() for name, value in table.items() if value is not None}
        if unknown := sorted(given.keys() - {"kind", *KEYS[kind]}):
            raise ValueError(f"a {kind} has no key {unknown[0]!r}. It takes {' and '.join(KEYS[kind]) or 'none'}")
        if KEYS[kind] and len(given) == 1:
            raise ValueError(f"a {kind} needs {' or '.join(KEYS[kind])}")
        return given

    def build(self, weights: Floats, width: int) -> Box:
        """The constraint on the first `width` coordinates, with the l1 penalty of these weights."""
        low, high = np.full(len(weights), -np.inf), np.full(len(weights), np.inf)
        if self.kind == "simplex":
            low[:width] = 0.0
            return Simplex(weights, low, high, width)
        if self.radius is not None:
            if not 0 < self.radius < np.inf:
                raise InputError(f"objective.constraint.radius must be a positive number, but it is {self.radius:g}.")
            return Ball(weights, low, high, width, self.radius)
        for name, bound, bounds in (("low", self.low, low), ("high", self.high, high)):
            if isinstance(bound, list) and len(bound) != width:
                raise InputError(
                    f"objective.constraint.{name} has {len(bound)} entries, but it bounds {width} coordinates."
                )
            if bound is not None:
                bounds[:width] = bound
        if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
            raise InputError("objective.constraint is an empty box. low must not exceed high.")
        return Box(weights, low, high, width)
