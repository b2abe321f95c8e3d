"""From [network] and the graph's source to the times of each particle and link."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.network.model import NetworkModel
from distlangevin.engine.network.section import GEOGRAPHIC, LEAST_BANDWIDTH, LONGEST, Network
from distlangevin.errors import InputError
from distlangevin.files.coordinates import great_circle_metres, node_coordinates
from distlangevin.files.edges import Edges
from distlangevin.graphs.graph import Graph
from distlangevin.graphs.kinds import GraphSection
from distlangevin.graphs.supplied import GraphFile, GraphObject
from distlangevin.objectives.objective import Objective

FIBRE_SPEED = 2e8  # metres a second
MOST_NAMED = 5


def network_model(network: Network, section: GraphSection, graph: Graph, objective: Objective) -> NetworkModel:
    compute: float | Floats = np.array(network.compute) if isinstance(network.compute, list) else network.compute
    if isinstance(compute, np.ndarray) and len(compute) != graph.nodes:
        raise InputError(
            f"network.compute lists {len(compute):,} times, but the graph has {graph.nodes:,} particles. "
            "Give one for each, or a single number."
        )
    latency, bandwidth = network.latency, network.bandwidth or np.inf
    model = NetworkModel(
        compute,
        _Links(network, section, graph).latencies(latency) if isinstance(latency, str) else latency,
        _Links(network, section, graph).seconds_per_byte(bandwidth) if isinstance(bandwidth, str) else 1 / bandwidth,
        network.jitter,
        network.asynchronous,
    )
    return replace(model, batch_shares=batch_shares(objective, graph.nodes)) if network.asynchronous else model


def batch_shares(objective: Objective, nodes: int) -> Floats:
    """What one mini-batch costs each particle, in full gradients."""
    if objective.evaluations is None:
        return np.ones(nodes)
    return objective.shard(np.arange(nodes)).first_evaluations()


class _Links:
    """The graph's arcs, each with the two nodes of the source that it joins."""

    def __init__(self, network: Network, section: GraphSection, graph: Graph) -> None:
        source = getattr(section, "base", section)
        if not isinstance(source, GraphFile | GraphObject):
            raise InputError(
                f"[network] looks up {network.attributes[0]!r} in a graph file or a networkx graph, but the "
                f"{source.kind} graph has no attributes or coordinates. Give a number."
            )
        self.network, self.source, self.arcs = network, source, graph.arcs().sorted_indices()
        self.edges = source.recorded_edges(weight=False)
        nodes = np.arange(graph.nodes)
        if len(self.edges.names) > graph.nodes:  # only the largest component was kept
            places = {name: place for place, name in enumerate(self.edges.names)}
            nodes = np.array([places[name] for name in source.kept_topology().names or ()])
        self.listeners, self.speakers = nodes.repeat(np.diff(self.arcs.indptr)), nodes[self.arcs.indices]

    def latencies(self, name: str) -> csr_array:
        network = self.network
        if name == GEOGRAPHIC:
            values = self._distances() / FIBRE_SPEED
        else:
            values = network.latency_scale * self._attribute("latency", name, np.fmin)
        return self._matrix(self._checked("latency", name, values, network.default_latency, 0.0, LONGEST))

    def seconds_per_byte(self, name: str) -> csr_array:
        values = self.network.bandwidth_scale * self._attribute("bandwidth", name, np.fmax)
        default = self.network.default_bandwidth
        return self._matrix(1 / self._checked("bandwidth", name, values, default, LEAST_BANDWIDTH, np.inf))

    def _matrix(self, values: Floats) -> csr_array:
        return csr_array((values, self.arcs.indices, self.arcs.indptr), shape=self.arcs.shape)

    def _distances(self) -> Floats:
        places = node_coordinates(self.source.label, self.edges)
        unplaced = np.isnan(places).any(axis=1)
        if unplaced.all():
            raise InputError(
                f'network.latency = "geographic", but no node of {self.source.label} has the attributes Latitude and '
                "Longitude. Add them to a GraphML, GML or networkx graph, or give the latency as a number."
            )
        lacking = np.intersect1d(np.flatnonzero(unplaced), np.append(self.listeners, self.speakers))
        if len(lacking) and self.network.default_latency is None:
            named = ", ".join(_node_name(self.edges, node) for node in lacking[:MOST_NAMED])
            others = ", ..." if len(lacking) > MOST_NAMED else ""
            raise InputError(
                f'network.latency = "geographic", but {len(lacking):,} node(s) of {self.source.label} have no '
                f"coordinates: {named}{others}. Give them a Latitude and a Longitude, or set "
                "network.default_latency, in seconds, for their links."
            )
        return great_circle_metres(places[self.listeners], places[self.speakers])

    def _attribute(self, key: str, name: str, best: np.ufunc) -> Floats:
        """The value on each arc, or NaN. A message takes the best of several parallel edges."""
        try:
            edges = self.source.recorded_edges(weight=name)
        except InputError as error:  # the readers take an attribute for the weights, and say so
            cause = str(error).removeprefix("graph.weight: ").partition(", or set graph.weight")[0].rstrip(".")
            cause = cause.replace("has no weights", "has no edge attributes")
            raise InputError(f"network.{key}: {cause}.") from None
        if edges.weights is None:
            raise InputError(f"network.{key}: {self.source.label} has no edge attributes. Give a number.")
        one_way = bool(self.source.directed) and edges.directed is not False
        pair = _pair_numbers(len(edges.names), one_way)
        pairs, places = np.unique(pair(edges.heads, edges.tails), return_inverse=True)
        values = np.full(len(pairs), np.nan)
        best.at(values, places, edges.weights)
        return values[np.searchsorted(pairs, pair(self.listeners, self.speakers))]

    def _checked(self, key: str, name: str, values: Floats, default: float | None, low: float, high: float) -> Floats:
        def link(arcs: Integers) -> str:
            ends = (_node_name(self.edges, node) for node in (self.speakers[arcs[0]], self.listeners[arcs[0]]))
            return f"the link between {' and '.join(ends)} of {self.source.label}"

        if default is not None:
            values = np.where(np.isnan(values), default, values)
        if len(missing := np.flatnonzero(np.isnan(values))):
            raise InputError(f"network.{key}: {link(missing)} has no {name!r}. Add it, or set network.default_{key}.")
        if len(wrong := np.flatnonzero((values < low) | (values > high))):
            raise InputError(
                f"network.{key}: {link(wrong)} has a {key} of {values[wrong[0]]:g}. "
                f"It must be from {low:g} to {high:g}."
            )
        return values


def _pair_numbers(nodes: int, one_way: bool) -> Callable[[Integers, Integers], Integers]:
    def numbers(heads: Integers, tails: Integers) -> Integers:
        if not one_way:
            heads, tails = np.minimum(heads, tails), np.maximum(heads, tails)
        return heads.astype(np.int64) * nodes + tails

    return numbers


def _node_name(edges: Edges, node: int) -> str:
    name = edges.names[node]
    label = edges.node_attributes.get(name, {}).get("label")
    return f"{name!r} ({label})" if label else repr(name)
