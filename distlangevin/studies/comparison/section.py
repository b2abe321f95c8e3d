"""The [compare] table of a config."""

from typing import Any

from pydantic import field_validator

from distlangevin.engine.settings import Stop
from distlangevin.errors import nearest
from distlangevin.results.curves import COSTS
from distlangevin.section import Section, key

MOST_METHODS, MOST_TRIALS = 100, 1000


class CompareSection(Section):
    """What `distlangevin compare` runs. `steps` caps each run, and `error` and `tolerance` replace [stop]."""

    methods: list[Any] = key(
        "Each is a `dynamics.kind`, or a table of any config keys with a `name`: "
        '`{name = "NIDS, 4 bits", dynamics.kind = "nids", communication.compression = "quantize"}`. '
        "From Python, also a `Rule` class or object.",
        min_length=1,
        max_length=MOST_METHODS,
    )
    error: str | None = key(
        "Any column that [stop] takes. By default `suboptimality`, but `distance` for a random `quadratic`, and "
        "`consensus_error` if there is no objective.",
        None,
    )
    tolerance: float = key("The error to reach. For `test_accuracy` it is a lower limit.", 1e-6)
    cost: str = key("The cost column that tuning minimises, or `step`.", "rounds")
    trials: int = key("Runs of each tuned method, each with its own start and noise.", 5, ge=1, le=MOST_TRIALS)

    @field_validator("error")
    @classmethod
    def _error_is_known(cls, name: str | None) -> str | None:
        if name is not None and name not in Stop.model_fields:
            raise ValueError(f"{name!r} is not an error column. {nearest(name, Stop.model_fields)}")
        return name

    @field_validator("cost")
    @classmethod
    def _cost_is_known(cls, name: str) -> str:
        if name not in ("step", *COSTS):
            raise ValueError(f"{name!r} is not a cost column. {nearest(name, ('step', *COSTS))}")
        return name
