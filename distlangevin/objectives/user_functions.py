"""The value and gradient of a `python` objective, with the batches and generators that they ask for by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.objectives.framework_model import framework
from distlangevin.objectives.user_code import Unsent, UserCode, name_in

Function = Callable[[Floats, Integers], Floats]
VALUE, GRADIENT = "value(x, ids)", "gradient(x, ids)"


@dataclass(eq=False)
class UserFunctions(Unsent):
    code: UserCode
    autodiff: str | None
    rows: int | None  # of each particle, if batches are drawn

    @property
    def signatures(self) -> tuple[str, str]:
        """Of the functions that the value and the gradient come from."""
        return VALUE, VALUE if self.autodiff else GRADIENT

    @cached_property
    def _pair(self) -> tuple[Callable[..., Floats], ...]:
        if self.autodiff is None:
            return self.code.function(VALUE), self.code.function(GRADIENT)
        module = framework(self.autodiff, f"{self.autodiff}_model")
        with module.loading():
            value = self.code.function(VALUE)
        # Wrapping lets `generators_kept` find the generators that the user's function refers to.
        return tuple(wraps(value, updated=())(function) for function in module.differentiated(value))

    @cached_property
    def _asked(self) -> tuple[set[str], ...]:
        """What each function asks for. An argument that has a default or a parameter is the user's own."""
        self._pair  # noqa: B018  # the source must first be loaded in the framework's mode
        return tuple(self.code.unfilled(signature) for signature in self.signatures)

    @property
    def drawn(self) -> set[str]:
        """The random arguments of the gradient."""
        return self._asked[1]

    def refuse_unknown_arguments(self) -> None:
        known = {"batch", "key" if self.autodiff == "jax" else "rngs"}
        for signature, asked in zip(self.signatures, self._asked, strict=True):
            if unknown := sorted(asked - known):
                raise InputError(
                    f"objective: {name_in(signature)} needs the argument {unknown[0]!r}, which objective.parameters "
                    f"lacks. The arguments that distlangevin supplies are {' and '.join(sorted(known))}."
                )
            if "batch" in asked and self.rows is None:
                raise InputError(f"objective: {name_in(signature)} takes a batch, so set objective.rows and .batch.")
        if self.rows is not None and "batch" not in self.drawn:
            raise InputError(f"objective.batch has no effect unless {self.signatures[1]} also takes `batch`.")
        self.code.refuse_unused_parameters(*self.signatures)

    @cached_property
    def _repeatable(self) -> tuple[Function, ...]:
        return tuple(map(self._with_fixed_draws, self._pair, self._asked, strict=True))

    def repeatable(self) -> tuple[Function, Function]:
        """The value and the gradient as functions of (x, ids): on all rows, and with the same draws at each call."""
        value, gradient = self._repeatable
        return value, gradient

    def _with_fixed_draws(self, function: Callable[..., Floats], asked: set[str]) -> Function:
        @wraps(function, updated=())
        def fixed(x: Floats, ids: Integers) -> Floats:
            every_row = np.broadcast_to(np.arange(self.rows or 0), (len(x), self.rows or 0))
            return function(x, ids, **_arguments(asked, every_row, ids))

        return fixed if asked else function

    def estimate(self, x: Floats, ids: Integers, batch: Integers, keys: Integers) -> Floats:
        return self._pair[1](x, ids, **_arguments(self.drawn, batch, keys))


def _arguments(asked: set[str], batch: Integers, keys: Integers) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if "batch" in asked:
        arguments["batch"] = batch.copy()
    if "rngs" in asked:
        arguments["rngs"] = [np.random.default_rng(key) for key in keys.tolist()]
    if "key" in asked:
        arguments["key"] = keys
    return arguments
