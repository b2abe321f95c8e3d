"""The [sweep] table of a config."""

from typing import Any, Literal, Self

from pydantic import model_validator

from distlangevin.section import Section, key

MOST_RUNS = 200_000
Cost = Literal[
    "step", "rounds", "edge_bytes", "gradients", "network_seconds", "edge_messages", "mpi_messages", "mpi_bytes"
]


class SweepSection(Section):
    """What `distlangevin sweep` runs. Every other key here is a config key with a list of values, such as
    `"graph.nodes" = [16, 32]`, or a table's name with a list of whole tables. All combinations are run."""

    trials: int = key("Runs of each point. Trial t uses seed + t.", 1, ge=1, le=MOST_RUNS)
    cases: list[dict[str, Any]] | None = key(
        'Changes that go together, each with a name: `{name = "fast", "dynamics.kind" = "nids"}`.',
        None,
        min_length=1,
    )
    figure: Literal["gap", "pareto"] | None = key(
        "`gap`: the cost of meeting [stop] against lambda2, with the prediction. "
        "`pareto`: error against cost, with the Pareto front.",
        None,
    )
    cost: Cost = key("The column that the figure and the printed table count.", "step")
    error: Literal["consensus_error", "suboptimality", "distance", "gradient_norm", "loss", "loss_at_mean"] = key(
        "The column that the `pareto` figure shows.", "consensus_error"
    )
    optimum: float = key("The `pareto` figure subtracts this from the error, to show a loss gap.", 0.0)
    y: str | None = key("Any column of the series, to plot against `x` with error bars. It replaces `figure`.", None)
    x: str | None = key("A swept key; by default the only one. Any others make separate curves.", None)
    warmup: float | None = key(
        "Take the time average of `y`, after this share of each run. By default, its last value.", None, ge=0, lt=1
    )
    log: Literal["x", "y", "xy"] | None = key("Which axes of that plot are logarithmic.", None)

    @model_validator(mode="after")
    def _keys_belong(self) -> Self:
        for name in ("x", "warmup", "log"):
            if self.y is None and getattr(self, name) is not None:
                raise ValueError(f"{name} has no effect without y, the column to plot")
        if self.y is not None and self.figure is not None:
            raise ValueError("give figure or y, not both: a sweep draws one figure")
        return self
