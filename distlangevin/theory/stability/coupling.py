"""The eigenvalues of L that a run meets, round by round, and how often they act."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from distlangevin.graphs.adjacency import degree_bound, weighted_sum
from distlangevin.graphs.closed_forms import circulant_eigenvalues
from distlangevin.graphs.graph import Graph, Radius, Scheduled
from distlangevin.graphs.outline import ROUNDING, outermost, outline
from distlangevin.problem.problem import Problem
from distlangevin.theory.stability.push_weights import layers_of, pushed_layers
from distlangevin.tracing.nodes import Weights

FLAT_SHARE = 1e-3  # of the largest eigenvalue: the least that we assume where it is unknown
TYPICAL_TOP = 1.5  # of L, where W = I - L is stochastic; it reaches 2 only if the weights are periodic
FREQUENCIES = 16  # of a circulant cycle, besides those that outline its mean
MOST_SOLVED_LAYERS = 16
INNER_POINTS = 5


@dataclass(frozen=True)
class Coupling:
    """Some modes of disagreement. In a round, each has its eigenvalue with the probability `live`, and otherwise 0."""

    mu: dict[Weights, NDArray[Any]]  # each has the shape (rounds of a cycle, modes)
    live: Any = 1.0  # for each mode, or for all
    arc_share: Any = 1.0  # the share of a mode's live rounds in which its rarest arc sends
    exact: bool = False  # whether these are the run's own eigenvalues, and not approximations


def largest_eigenvalue(problem: Problem) -> float:
    """lambda_max of L, or a bound on it that holds at every step."""
    graph, spectrum = problem.graph, problem.spectrum
    if graph.changing or graph.directed or not spectrum.lambda_max:
        return graph.lambda_max_bound()
    return spectrum.lambda_max  # links that fail only lower it


def couplings(problem: Problem, kinds: set[Weights]) -> list[Coupling]:
    """Sets of modes, all of which a run with these kinds of weights must keep stable."""
    graph, saver = problem.graph, problem.config.communication
    if not kinds or not graph.lambda_max_bound():
        return []
    if isinstance(graph, Scheduled):
        found = _circulant_cycle(graph, sorted(kinds)) or _switching(problem, graph, sorted(kinds))
    else:
        outlines = {kind: _fixed_outline(problem, kind) for kind in sorted(kinds)}
        mu = _paired({kind: _with_inner_points(problem, values) for kind, (values, _) in outlines.items()})
        exact = len(kinds) == 1 and saver.rounds == 1 and all(exact for _, exact in outlines.values())
        found = [Coupling({kind: values[None] for kind, values in mu.items()}, exact=exact)]
    if saver.drop:
        return [replace(each, live=each.live * (1 - saver.drop), exact=False) for each in found]
    return found


def mean_eigenvalues(found: list[Coupling], kind: Weights) -> NDArray[Any]:
    """The eigenvalues of the mean L."""
    return np.asarray(found[0].live * found[0].mu[kind].mean(axis=0)) if found else np.zeros(1)


def _layers(graph: Graph, kind: Weights) -> list[csr_array]:
    """Matrices whose Laplacians have the eigenvalues of those that an exchange applies."""
    if kind == "push":
        return [layer.T.tocsr() for layer in pushed_layers(graph)]
    layers = layers_of(graph)
    return [layer.astype(bool).astype(float) for layer in layers] if kind == "unit" else layers


def _fixed_outline(problem: Problem, kind: Weights) -> tuple[NDArray[Any], bool]:
    graph, spectrum = problem.graph, problem.spectrum
    if kind == "graph" and (graph.follows_positions or not graph.directed):
        top = largest_eigenvalue(problem)
        if isinstance(graph, Radius) and graph.normalize == "row":
            top = TYPICAL_TOP * graph.strength
        return np.array([spectrum.lambda2 or FLAT_SHARE * top, top]), bool(spectrum.lambda2 and spectrum.lambda_max)
    if kind == "tree":  # an exact mean removes all disagreement
        return np.ones(1), True
    if graph.all_pairs:
        return np.array([graph.nodes if kind == "unit" else 1.0]), True
    gap = spectrum.lambda2 if kind == "graph" else None
    if kind == "push" and spectrum.push_slem is not None:
        gap = 1 - spectrum.push_slem
    values, exact = outline(_layers(graph, kind)[0], gap)
    return _real_if_close(values) if len(values) else np.zeros(1), exact


def _real_if_close(values: NDArray[Any]) -> NDArray[Any]:
    return values.real if np.abs(values.imag).max() <= ROUNDING * np.abs(values).max() else values


def _with_inner_points(problem: Problem, values: NDArray[Any]) -> NDArray[Any]:
    """Several rounds apply a polynomial in L, whose extremes may lie between the ends of the spectrum."""
    if problem.config.communication.rounds == 1 or np.iscomplexobj(values):
        return values
    return np.linspace(values[0], values[-1], INNER_POINTS)


def _paired(values: dict[Weights, NDArray[Any]]) -> dict[Weights, NDArray[Any]]:
    """Lists of one length, in which the slow modes of each kind of weights meet those of the others."""
    count = max(map(len, values.values()))
    return {kind: each[np.linspace(0, len(each) - 1, count).round().astype(int)] for kind, each in values.items()}


def _circulant_cycle(graph: Scheduled, kinds: list[Weights]) -> list[Coupling]:
    """Circulant graphs share their eigenvectors, so each frequency meets a sequence of eigenvalues."""
    if graph.random:
        return []
    mu, frequencies = {}, None
    for kind in kinds:
        spectra = []
        for layer in _layers(graph, kind):
            if (values := circulant_eigenvalues(layer)) is None:
                return []
            spectra.append(values.conj() if kind == "push" else values)
        if frequencies is None:
            half = max(1, graph.nodes // 2)
            evenly_spaced = np.linspace(1, half, min(half, FREQUENCIES)).round().astype(int)
            frequencies = np.union1d(evenly_spaced, outermost(np.mean(spectra, axis=0)))
        mu[kind] = _real_if_close(np.array([values[frequencies] for values in spectra]))
    return [Coupling(mu, arc_share=1 / len(graph.layers), exact=True)]


def _switching(problem: Problem, graph: Scheduled, kinds: list[Weights]) -> list[Coupling]:
    """Approximate modes for layers with different eigenvectors: each mode of the mean graph is switched on and off.

    A mode is on as rarely as a layer is, and then so strongly that its mean is kept, but no more strongly than any
    round allows. For a cycle it is switched both at random and once a period, because a period can resonate.
    """
    rarest = float(graph.shares[graph.shares > 0].min(initial=1))
    means, tops = {}, {}
    for kind in kinds:
        layers = _layers(graph, kind)
        values, _ = outline(weighted_sum(layers, graph.shares), problem.spectrum.lambda2 if kind == "graph" else None)
        if not len(values):
            return []
        values = _real_if_close(values)
        means[kind] = values if np.iscomplexobj(values) else np.geomspace(values[0], values[-1], 3)
        if graph.schedule == "each_at_random":
            layers = [weighted_sum(layers, np.sign(graph.shares))]
        tops[kind] = _largest_eigenvalue_of_layers(layers)
    means = _paired(means)
    # A larger factor would take a complex eigenvalue out of the disc that holds those of every round.
    allowed = np.min([tops[kind] * (1 / values).real for kind, values in means.items()], axis=0)
    factor = np.clip(allowed, 1, 1 / rarest)
    on = {kind: factor * values[None] for kind, values in means.items()}
    at_random = Coupling(on, 1 - (1 - 1 / factor) ** problem.config.communication.rounds, rarest * factor)
    if graph.random:
        return [at_random]
    in_turn = {kind: np.pad(values, ((0, len(graph.layers) - 1), (0, 0))) for kind, values in on.items()}
    return [at_random, Coupling(in_turn)]


def _largest_eigenvalue_of_layers(layers: list[csr_array]) -> float:
    top = 0.0
    for layer in layers:
        bound = degree_bound(layer)
        if bound > top and np.diff(layer.indptr).max() > 1 and len(layers) <= MOST_SOLVED_LAYERS:
            values, _ = outline(layer)
            bound = float(1 / (1 / values).real.min()) if len(values) else bound
        top = max(top, bound)
    return top
