"""The random families. Each draws from a generator of its own."""

from itertools import combinations_with_replacement
from math import gamma, log, pi, sqrt
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.adjacency import check_size, from_pairs
from distlangevin.graphs.graph import Complete, Static
from distlangevin.graphs.sections import Count, Probability, Topology, nodes_key
from distlangevin.graphs.wiring import MAX_DEGREE, attached_pairs, regular_pairs, rewired_pairs
from distlangevin.section import key

GRAPH_STREAM = 0x6772  # This keeps these draws apart from others made from the same seed.


def successes(trials: int, probability: float, rng: np.random.Generator) -> Integers:
    """The indices of the successes among Bernoulli trials, in time proportional to their number."""
    return rng.choice(trials, rng.binomial(trials, probability), replace=False, shuffle=False)


def independent_edges(sizes: list[int], probabilities: Floats, rng: np.random.Generator) -> Static:
    """Link each pair with the probability that belongs to its two blocks."""
    check_size(sum(sizes), np.array(sizes) @ probabilities @ np.array(sizes) / 2)
    starts = np.cumsum([0, *sizes])
    pairs = []
    for a, b in combinations_with_replacement(range(len(sizes)), 2):
        rows, columns = np.divmod(successes(sizes[a] * sizes[b], probabilities[a, b], rng), sizes[b])
        drawn = np.column_stack([starts[a] + rows, starts[b] + columns])
        pairs.append(drawn[drawn[:, 0] < drawn[:, 1]])  # Within a block, each pair was drawn in both orders.
    return Static(from_pairs(sum(sizes), np.concatenate(pairs)))


class Sampled(Topology):
    """A graph drawn at random."""

    seed: int | None = key("The seed of the graph. By default, the run's.", None, ge=0)

    def resolve(self, seed: int) -> Self:
        return self.with_defaults(seed=seed)

    def topology(self) -> Static:
        assert self.seed is not None
        return self.draw(np.random.default_rng([self.seed, GRAPH_STREAM]))

    def draw(self, rng: np.random.Generator) -> Static:
        raise NotImplementedError


class ErdosRenyi(Sampled):
    """Each pair is linked independently."""

    kind: ClassVar[str] = "erdos_renyi"
    nodes: int = nodes_key()
    probability: Probability | None = key(
        "The chance of each edge. By default 2 ln(N)/N, twice the threshold of connectivity.", None
    )

    def resolve(self, seed: int) -> Self:
        return self.with_defaults(seed=seed, probability=2 * log(self.nodes) / self.nodes)

    def draw(self, rng: np.random.Generator) -> Static:
        return independent_edges([self.nodes], np.array([[self.probability]]), rng)


class StochasticBlock(Sampled):
    """Communities of consecutive particles. Each pair is linked with a chance set by its two blocks."""

    kind: ClassVar[str] = "stochastic_block"
    sizes: list[Count] = key("The number of particles in each block.", min_length=1, max_length=1000)
    probabilities: list[list[Probability]] = key(
        "The symmetric matrix of chances, with a row per block, such as [[0.5, 0.01], [0.01, 0.5]]."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        blocks, rows = len(self.sizes), self.probabilities
        if [len(row) for row in rows] != [blocks] * blocks or not np.array_equal(rows, np.transpose(rows)):
            raise ValueError(f"`probabilities` must be a symmetric {blocks} x {blocks} matrix, to match `sizes`.")
        return self

    def draw(self, rng: np.random.Generator) -> Static:
        return independent_edges(self.sizes, np.array(self.probabilities), rng)


class RandomRegular(Sampled):
    """Every particle has the same number of neighbours. From degree 3 up, this is an expander."""

    kind: ClassVar[str] = "random_regular"
    nodes: int = nodes_key()
    degree: int = key("The number of neighbours of each particle.", 4, ge=0, le=MAX_DEGREE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.degree >= self.nodes or self.degree * self.nodes % 2:
            raise ValueError("`degree` must be less than `nodes`, and one of the two must be even.")
        return self

    def draw(self, rng: np.random.Generator) -> Static:
        # A dense graph leaves few edges to switch to, so it is drawn by its missing edges.
        degree = min(self.degree, self.nodes - 1 - self.degree)
        check_size(self.nodes, self.nodes * self.degree // 2)
        graph = Static(from_pairs(self.nodes, regular_pairs(self.nodes, degree, rng)))
        if degree == self.degree:
            return graph
        return Static(Complete(self.nodes, 1.0).as_static().adjacency - graph.adjacency)


class SmallWorld(Sampled):
    """Watts and Strogatz: a ring of near neighbours, with some edges moved to random particles."""

    kind: ClassVar[str] = "small_world"
    nodes: int = nodes_key()
    degree: int = key("The number of neighbours on the ring, half on each side.", 4, ge=2, le=MAX_DEGREE, multiple_of=2)
    probability: Probability = key("The chance that an edge is moved.", 0.1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.degree >= self.nodes:
            raise ValueError("`degree` must be less than `nodes`.")
        return self

    def draw(self, rng: np.random.Generator) -> Static:
        check_size(self.nodes, self.nodes * self.degree // 2)
        return Static(from_pairs(self.nodes, rewired_pairs(self.nodes, self.degree, self.probability, rng)))


class ScaleFree(Sampled):
    """Barabási and Albert: each new particle links to earlier ones, in proportion to their degrees."""

    kind: ClassVar[str] = "scale_free"
    nodes: int = nodes_key()
    attach: int = key("The number of edges that each new particle brings.", 2, ge=1, le=MAX_DEGREE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.attach >= self.nodes:
            raise ValueError("`attach` must be less than `nodes`.")
        return self

    def draw(self, rng: np.random.Generator) -> Static:
        check_size(self.nodes, self.nodes * self.attach)
        return Static(from_pairs(self.nodes, attached_pairs(self.nodes, self.attach, rng)))


class Geometric(Sampled):
    """Fixed random points in the unit square or cube, linked when they are close, as in a sensor network."""

    kind: ClassVar[str] = "geometric"
    nodes: int = nodes_key()
    radius: float | None = key(
        "The longest edge. By default, a ball of this radius holds 4 ln(N) points on average.", None, ge=0
    )
    dimension: int = key("The dimension of the points.", 2, ge=1, le=10)

    @property
    def unit_ball(self) -> float:
        return pi ** (self.dimension / 2) / gamma(self.dimension / 2 + 1)

    def resolve(self, seed: int) -> Self:
        volume = 4 * log(self.nodes) / self.nodes
        return self.with_defaults(seed=seed, radius=(volume / self.unit_ball) ** (1 / self.dimension))

    def draw(self, rng: np.random.Generator) -> Static:
        from scipy.spatial import KDTree

        assert self.radius is not None
        radius = min(self.radius, sqrt(self.dimension))
        check_size(self.nodes, self.nodes**2 / 2 * min(1, self.unit_ball * radius**self.dimension))
        points = rng.random((self.nodes, self.dimension))
        return Static(from_pairs(self.nodes, KDTree(points).query_pairs(radius, output_type="ndarray")))
