"""The [network] table."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from distlangevin.section import Section, key

GEOGRAPHIC = "geographic"
LONGEST, LEAST_BANDWIDTH = 1e9, 1e-9  # these keep every sum of times finite
Seconds = Annotated[float, Field(ge=0, le=LONGEST)]
Bandwidth = Annotated[float, Field(ge=LEAST_BANDWIDTH)]


class Network(Section):
    """A network to simulate. It adds the column `network_seconds`, and slows nothing down."""

    latency: Seconds | str = key(
        'Seconds, one way. Or "geographic", from the nodes\' coordinates, or the name of an edge attribute.', 0.0
    )
    bandwidth: Bandwidth | str | None = key(
        "Bytes a second for each link and direction, or the name of an edge attribute. Unlimited by default.", None
    )
    compute: Seconds | list[Seconds] = key(
        "Seconds for a full local gradient: one number, or a list with one for each particle.", 0.0
    )
    jitter: float = key("The standard deviation of compute times, relative to their mean.", 0.0, ge=0, le=1)
    asynchronous: bool = key("Each particle goes on at its own pace, with the latest values that have arrived.", False)
    default_latency: Seconds | None = key("For links that lack the attribute, or the coordinates of an end.", None)
    default_bandwidth: Bandwidth | None = key("For links that lack the attribute.", None)
    latency_scale: float = key("Multiplies the latency attribute: 0.001 if it is in milliseconds.", 1.0, gt=0)
    bandwidth_scale: float = key("Multiplies the bandwidth attribute: 0.125 if it is in bits a second.", 1.0, gt=0)

    @field_validator("compute", mode="before")
    @classmethod
    def _array_as_list(cls, value: object) -> object:
        return value.tolist() if isinstance(value, np.ndarray) else value

    @field_validator("latency", "bandwidth", mode="before")
    @classmethod
    def _is_not_a_quantity(cls, value: object) -> object:
        if isinstance(value, str) and (value[:1].isdigit() or not value):
            raise ValueError(f"{value!r} must be a number without quotes or units, in seconds or in bytes a second")
        return value

    @model_validator(mode="after")
    def _takes_time(self) -> Self:
        if not (self.latency or self.bandwidth or np.any(self.compute)):
            raise ValueError("nothing takes any time. Give a latency, a bandwidth or a compute time")
        if self.jitter and not np.any(self.compute):
            raise ValueError("jitter has no effect without compute")
        if self.asynchronous and not (np.size(self.compute) and np.all(self.compute)):
            raise ValueError("under asynchronous, the compute times set the order of updates, so all must be above 0")
        return self

    @property
    def attributes(self) -> list[str]:
        """The names that are looked up in the graph's source."""
        return [value for value in (self.latency, self.bandwidth) if isinstance(value, str)]
