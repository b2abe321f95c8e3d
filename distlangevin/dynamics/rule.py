"""What an update rule is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.schedule import Schedule
from distlangevin.errors import InputError
from distlangevin.section import Section, key
from distlangevin.tracing.formulas import apply_formula
from distlangevin.tracing.nodes import SCALAR, VECTOR
from distlangevin.tracing.operations import Operations, State

Number = Any  # one coordinate of one particle, or an array or a symbol that stands for many
Numbers = tuple[Number, ...]
Automatic = Literal["auto"]


@dataclass(frozen=True)
class Setting:
    """What a rule may know of the problem when it settles its own keys."""

    dim: int
    has_objective: bool
    convexity: float  # that of every f_i if it is known to be positive, and otherwise the least curvature of F
    smoothness: Callable[[], float]  # the largest curvature of any f_i
    hessian: Callable[[], Floats | None]  # of F, if it is constant
    slowest: Callable[[], float]  # the curvature that friction should damp critically
    spectrum: Callable[[], tuple[float, float]]  # lambda2 and lambda_max of `op.laplacian`; 0 where unknown
    unit_spectrum: Callable[[], tuple[float, float]]  # and of `op.unit_laplacian`


def rounded(value: float) -> float:
    """An automatic value, to the digits that a config shows."""
    return float(f"{value:.6g}")


class Rule(Section):
    """An update rule: how one particle gets from its state to the next.

    A rule defines `advance`, over the fields named in `vectors` and `scalars`, one of which is the position `x`.
    `advance` runs on symbols, once. The engine compiles what it did, and the theory evaluates the same operations.

    A rule with one gradient at x and one exchange can use the short form instead: `sent`, `kept` and `update`.
    """

    vectors: ClassVar[tuple[str, ...]] = ()  # fields of `dim` numbers; by default, those of the short form
    scalars: ClassVar[tuple[str, ...]] = ()  # fields of one number
    noisy: ClassVar[bool] = True  # takes sigma
    fixed_graph: ClassVar[bool] = False  # is tuned to the spectrum of one symmetric L, which every round must apply

    # The short form. update(state, g, coupling, z, c) returns the next state: the sent fields, then the kept ones.
    # g is the gradient at x, `coupling` holds L times each sent field, z is standard normal (0 without noise), and
    # c holds this step's `coefficients`. If there is a prepare(state, g, c), it returns the state to send, and
    # `update` then gets 0 for g.
    sent: ClassVar[tuple[str, ...]] = ("x",)
    kept: ClassVar[tuple[str, ...]] = ()
    update: ClassVar[Any] = None
    prepare: ClassVar[Any] = None

    # Older rules set these two, so they stay declared. They are ignored: both facts are read from the rule's trace.
    mixes: ClassVar[bool]
    linear: ClassVar[bool]

    step: PositiveFloat | Automatic = key("The step size h.", "auto")
    sigma: float = key("The strength of the noise. The temperature is sigma^2 / 2.", 0.0, ge=0)
    step_schedule: Schedule | None = key("Multiplies the step size.", None)
    sigma_schedule: Schedule | None = key("Multiplies sigma.", None)

    @model_validator(mode="after")
    def _noise_is_defined(self) -> Self:
        if self.sigma and not self.noisy:
            raise ValueError(f"{self.name} is an optimizer, and takes no noise. Set sigma = 0, or use a sampler")
        return self

    def advance(self, state: State, op: Operations) -> State:
        """The next state."""
        return self.short_form(state, op, op.coefficients(self))

    def short_form(self, state: State, op: Operations, c: Numbers) -> State:
        """One gradient, one exchange, and `update` with the coefficients c."""
        if self.update is None:
            raise InputError("it must define `advance` or `update`")
        names = self.sent + self.kept
        fields, g = tuple(getattr(state, name) for name in names), op.gradient(state.x)
        if self.prepare is not None:
            fields, g = apply_formula(self.prepare, fields, g, c), op.zeros
        coupling = tuple(op.laplacian(field, name) for name, field in zip(self.sent, fields, strict=False))
        fields = apply_formula(self.update, fields, g, coupling, op.normal() if self.sigma else op.zeros, c)
        return state.replace(**dict(zip(names, fields, strict=True)))

    def coefficients(self, k: Integers, h: Floats, sigma: Floats) -> Numbers:
        """The numbers that `update` needs at the steps k, computed once for all particles."""
        return h, sigma * np.sqrt(h)

    def start(self, x: Floats, z: Floats | None) -> dict[str, Any]:
        """The fields, other than x, that do not start at 0. z is standard normal, or None without noise."""
        return {}

    def settled(self, setting: Setting) -> Rule:
        """This rule with its own "auto" keys resolved. The step is resolved afterwards."""
        return self

    @property
    def name(self) -> str:
        return getattr(self, "kind", type(self).__name__)

    @property
    def widths(self) -> dict[str, int]:
        """Every field, and whether it is a vector or a scalar."""
        return dict.fromkeys(self.vectors or self.sent + self.kept, VECTOR) | dict.fromkeys(self.scalars, SCALAR)

    def first_state(self, x: Floats, z: Floats | None) -> dict[str, Any]:
        """Every field at step 0, as an array or as one number for all."""
        given = self.start(x, z)
        if unknown := set(given) - set(self.widths):
            raise InputError(f"In the rule {self.name}: start returns {unknown.pop()!r}, which is not a field.")
        return dict.fromkeys(self.widths, 0.0) | {"x": x} | given

    @property
    def largest_step_factor(self) -> float:
        return self.step_schedule.peak if self.step_schedule else 1.0

    @property
    def largest_sigma(self) -> float:
        return self.sigma * (self.sigma_schedule.peak if self.sigma_schedule else 1.0)

    def step_sizes(self, k: Integers) -> Floats:
        return float(self.step) * (self.step_schedule(k) if self.step_schedule else np.ones(k.shape))

    def sigmas(self, k: Integers) -> Floats:
        return self.sigma * (self.sigma_schedule(k) if self.sigma_schedule else np.ones(k.shape))
