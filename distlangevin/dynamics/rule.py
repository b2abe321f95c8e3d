"""What an update rule is."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.schedule import Schedule
from distlangevin.section import Section, key

Number = Any  # one coordinate in compiled code; an array of them in NumPy
Numbers = tuple[Number, ...]
Automatic = Literal["auto"]


@dataclass(frozen=True)
class Setting:
    """What a rule may know of the problem when it settles its own keys."""

    dim: int
    slowest: float  # the least curvature that sets the pace: the objective's, or with none the graph's
    hessian: Callable[[], Floats | None]  # of F, if it is constant
    lambda2: float | None
    lambda_max: float | None


class Rule(Section):
    """An update rule: one exchange, one gradient and one local update a step.

    Each particle carries the fields named in `sent` and `kept`, one of which is its position `x`. The engine
    sends the first kind along the edges. `update` is written for one coordinate of one particle, with
    arithmetic alone, so that the same lines serve compiled code, NumPy arrays and the exact theory.
    """

    sent: ClassVar[tuple[str, ...]] = ("x",)
    kept: ClassVar[tuple[str, ...]] = ()
    noisy: ClassVar[bool] = True  # takes sigma
    mixes: ClassVar[bool] = False  # applies W = I - L whole, not scaled by the step
    tracks: ClassVar[bool] = False  # relies on the coupling to keep sums over particles
    integrates: ClassVar[bool] = False  # sums the coupling over steps
    fixed_graph: ClassVar[bool] = False  # needs the same symmetric L at every step
    exact_states: ClassVar[bool] = False  # momentum amplifies the lag of a compressed state
    averaging_only: ClassVar[bool] = False
    linear: ClassVar[bool] = True  # in its inputs: the theory and "auto" need this

    # If not None, prepare(state, g, c) returns the state to send; `update` then follows, without g.
    prepare: ClassVar[Any] = None

    step: PositiveFloat | Automatic = key("The step size h.", "auto")
    sigma: float = key("The strength of the noise. The temperature is sigma^2 / 2.", 0.0, ge=0)
    step_schedule: Schedule | None = key("Multiplies the step size.", None)
    sigma_schedule: Schedule | None = key("Multiplies sigma.", None)

    @model_validator(mode="after")
    def _noise_is_defined(self) -> Self:
        if self.sigma and not self.noisy:
            raise ValueError(f"{self.kind} is an optimizer, and takes no noise. Set sigma = 0, or use a sampler")
        return self

    @staticmethod
    @abstractmethod
    def update(state: Numbers, g: Number, coupling: Numbers, z: Number, c: Numbers) -> Numbers:
        """The next state: the sent fields, then the kept ones.

        g is the gradient at x, `coupling` holds L times each sent field, z is standard normal (0 without
        noise), and c holds this step's `coefficients`.
        """

    def coefficients(self, k: Integers, h: Floats, sigma: Floats) -> Numbers:
        """The numbers that `update` needs at the steps k, computed once for all particles."""
        return h, sigma * np.sqrt(h)

    def start(self, x: Floats, z: Floats | None) -> dict[str, Floats]:
        """The fields that do not start at 0. z is standard normal, or None without noise."""
        return {"x": x}

    def settled(self, setting: Setting) -> "Rule":
        """This rule with its own "auto" keys resolved. The step is resolved afterwards."""
        return self

    def matrices(self) -> tuple[Floats, Floats | None] | None:
        """(D, S) if the rule mixes coordinates: `update` then gets D (g + Lx) as g, 0 as Lx, and S z as z."""
        return None

    @property
    def fields(self) -> tuple[str, ...]:
        return self.sent + self.kept

    def step_sizes(self, k: Integers) -> Floats:
        return float(self.step) * (self.step_schedule(k) if self.step_schedule else np.ones(k.shape))

    def coefficient_table(self, k: Integers) -> Floats:
        """A row of coefficients for each of the steps k."""
        sigma = self.sigma * (self.sigma_schedule(k) if self.sigma_schedule else np.ones(k.shape))
        return np.stack(np.broadcast_arrays(k, *self.coefficients(k, self.step_sizes(k), sigma))[1:], -1, dtype=float)
