"""The [design] table of a config."""

from typing import Literal

from distlangevin.section import Section, key

Goal = Literal[
    "fastest_mixing", "fastest_averaging", "connectivity", "generator_gap", "add_edges", "sparsify", "matchings"
]


class DesignSection(Section):
    """What `distlangevin design` chooses, and what it may spend."""

    goal: Goal = key(
        "`fastest_mixing`: the least SLEM with weights and self-weights >= 0. `fastest_averaging`: the same "
        "with any sign. `connectivity`: the largest lambda2 for a total weight. `generator_gap`: the "
        "largest generator gap of the config's objective, likewise. `add_edges`, `sparsify`: "
        "the edges to add, or to keep, for the largest lambda2. `matchings`: how often each matching is on.",
        "fastest_mixing",
    )
    budget: float | None = key(
        "The total cost of the weights for `connectivity` and `generator_gap` (by default, that of unit weights); "
        "the number of edges for `add_edges` and `sparsify`; the mean number of active matchings for `matchings`; "
        "or the messages or bytes per step (by default, whatever converges at the least total cost).",
        None,
        gt=0,
    )
    cost: Literal["unit", "given", "messages", "bytes"] = key(
        "What the budget counts. `given`, for `connectivity` and `generator_gap`: the graph's weights are its "
        "edges' prices. `messages` or `bytes`, for the two fastest goals: what a step sends between `ranks` ranks.",
        "unit",
    )
    ranks: int | None = key("The number of ranks whose messages or bytes are counted.", None, ge=1)
    move_nodes: bool = key(
        "With `messages` or `bytes`, also try placements in which fewer ranks meet. Each keeps its load.",
        False,
    )
    tolerance: float | None = key(
        "Stop once the gap is proven to be within this share of the best, or at the solver's iteration "
        "limit. By default 1e-4, and 0.01 on graphs too large for a full spectrum.",
        None,
        gt=0,
        lt=1,
    )

    @property
    def placed(self) -> bool:
        """Whether the design depends on which rank owns each node."""
        return self.cost in ("messages", "bytes")
