"""The extreme modes of a problem: lower bounds by which to refuse a step, and upper bounds by which to choose one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.problem.problem import Problem
from distlangevin.theory.linear.modes import mixes
from distlangevin.theory.stability.coupling import (
    FLAT_SHARE,
    TYPICAL_TOP,
    Coupling,
    couplings,
    largest_eigenvalue,
    mean_eigenvalues,
)
from distlangevin.theory.stability.curvature import batch_variance, largest_curvature, least_curvature, mean_hessian
from distlangevin.theory.stability.limits import Modes, block_size
from distlangevin.theory.stability.mean_square import RandomModes
from distlangevin.theory.stability.push_weights import push_stiffening
from distlangevin.tracing.linearity import mixes_coordinates, treats_particles_alike
from distlangevin.tracing.nodes import Kind, Weights
from distlangevin.tracing.trace import Trace

SAMPLED_IDS = 8
MOST_COMPLEX_CURVATURES = 8


def as_hessians(problem: Problem, trace: Trace, eigenvalues: NDArray[Any]) -> NDArray[Any]:
    """Curvatures as the blocks that the rule's modes have."""
    if not mixes_coordinates(trace):
        return eigenvalues.reshape(-1, 1, 1)
    scaled = eigenvalues.real[[eigenvalues.real.argmin(), eigenvalues.real.argmax()], None, None]
    hessian = mean_hessian(problem)
    return scaled * np.eye(problem.objective.dim) if hessian is None else hessian[None]


def _extremes(eigenvalues: NDArray[Any]) -> NDArray[Any]:
    """The eigenvalues that can limit a step. Modes that grow at any step size are left out."""
    if np.iscomplexobj(eigenvalues) and eigenvalues.imag.any():
        return np.asarray(eigenvalues[eigenvalues.real > -1e-12 * np.abs(eigenvalues)])
    return np.array([eigenvalues.real.min(), eigenvalues.real.max()]).clip(0)


def certain_modes(problem: Problem, trace: Trace) -> Modes:
    """Lower bounds on the largest eigenvalues: a step that is unstable for these is certain to diverge."""
    curvature, saver, size = problem.curvature, problem.config.communication, block_size(trace)
    if trace.having(Kind.ID, Kind.DEGREE):  # the particles' steps differ, in ways that no one mode shows
        return Modes(np.zeros(1), np.zeros((1, size, size)))
    separates = treats_particles_alike(trace) and not (saver.lossy or saver.drop or saver.delay)
    top = 0.0
    if separates and problem.fixed:
        top = problem.spectrum.lambda_max or 0.0
    if curvature is not None and curvature.constant and curvature.shared:
        mu = np.array([0.0, top])
        if separates and not (problem.fixed or problem.graph.random or problem.graph.follows_positions):
            for coupling in couplings(problem, trace.weights):
                if coupling.exact and "graph" in coupling.mu:
                    mu = np.pad(coupling.mu["graph"], ((0, 0), (1, 0)))
        return Modes.product(mu, as_hessians(problem, trace, _extremes(curvature.eigenvalues)))
    mu, hessians = np.array([top]), (problem.convexity or 0.0) * np.eye(size)[None]
    if curvature is not None and curvature.constant and problem.graph.balanced:
        of_mean = as_hessians(problem, trace, curvature.eigenvalues[-1:])
        mu, hessians = np.pad(mu, (0, len(of_mean))), np.concatenate([hessians, of_mean])
    return Modes(mu, hessians)


@dataclass(frozen=True)
class Stiffness:
    """The modes that a rule may meet on a problem. They do not depend on the step or on the gains."""

    problem: Problem
    trace: Trace

    @cached_property
    def couplings(self) -> list[Coupling]:
        return couplings(self.problem, self.trace.weights)

    @cached_property
    def mixes(self) -> bool:
        return mixes(self.trace)

    @cached_property
    def hessians(self) -> NDArray[Any]:
        """The least and the largest Hessian of any particle, on all of its data."""
        problem, trace, curvature = self.problem, self.trace, self.problem.curvature
        least, smoothness = least_curvature(problem), largest_curvature(problem)
        if curvature is not None and curvature.constant and curvature.shared:
            eigenvalues = _extremes(curvature.eigenvalues)
            if not np.iscomplexobj(eigenvalues):
                eigenvalues = np.array([least, eigenvalues[1]])
            hessians = as_hessians(problem, trace, eigenvalues)
        else:
            hessians = as_hessians(problem, trace, np.array([least, smoothness]))
            if len(hessians) == 1 and curvature is not None:  # a shard may be stiffer than the mean
                hessians = np.concatenate([hessians, hessians * smoothness / curvature.eigenvalues[-1]])
        return _with_stiffer(hessians, self.stiffening)

    @cached_property
    def stiffening(self) -> float:
        return push_stiffening(self.problem, self.trace) if self.problem.has_objective else 1.0

    def steady(self, gain: float = 1.0) -> Modes:
        """The modes of a fixed, undirected graph with exact messages, and with the ends of this one's spectrum."""
        problem, hessians = self.problem, self.hessians
        if (expected := problem.objective.batch_smoothness()) and problem.smoothness:
            hessians = _with_stiffer(hessians, expected / problem.smoothness)
        ends = {kind: self._ends(kind) for kind in self.trace.weights}
        mu = {kind: np.array([[0.0, gain * low, top]]) for kind, (low, top) in ends.items()}
        if "unit" in mu:  # the particles with the fewest neighbours have a stiffest mode of their own
            degrees, _ = self._particles
            least_degree = degrees.min()
            mu = {kind: values[:, [0, 1, 2, 2]] for kind, values in mu.items()}
            mu["unit"][0, -1] = min(mu["unit"][0, -1], 2 * least_degree)
        return self._modes(mu or {"graph": np.zeros((1, 1))}, hessians)

    def unsteady(self, gain: float, catch_up: float, *, flat: bool = False) -> list[RandomModes]:
        """The modes with directed, changing and failing links, lagging copies and batches.

        With `flat`, the objective is left out.
        """
        problem, hessians = self.problem, _thinned(self.hessians)
        variance = 0.0 if flat else batch_variance(problem) * self.stiffening
        found = list(self.couplings)
        if flat:
            hessians = np.zeros_like(hessians[:1].real)
        elif variance:
            found.append(Coupling({"graph": np.zeros((1, 1))}))  # batches also disturb the particles' mean
        result = []
        for coupling in found:
            modes = self._modes({kind: gain * mu for kind, mu in coupling.mu.items()}, hessians)
            count = next(iter(coupling.mu.values())).shape[-1]
            live, arc_share = (
                np.repeat(np.broadcast_to(each, count), len(modes.hessians) // count)
                for each in (coupling.live, np.minimum(1, coupling.arc_share))
            )
            # Each arc keeps copies of its own, which age for as long as it is silent.
            chance = catch_up * arc_share / (catch_up * arc_share + (1 - catch_up)) if modes.mu.any() else 1.0
            deviation = np.sqrt(variance * np.abs(modes.hessians).max(axis=(1, 2)))
            result.append(RandomModes(modes, live, problem.config.communication.burst, chance, deviation))
        return result

    def _ends(self, kind: Weights) -> tuple[float, float]:
        problem = self.problem
        if kind == "graph":
            top = largest_eigenvalue(problem)
            low = problem.spectrum.lambda2 or FLAT_SHARE * top
            rescaled = problem.config.communication.lossy and top >= 2  # the gain will make up for such weights
            if self.mixes and (rescaled or not problem.fixed):
                top = min(top, TYPICAL_TOP)
            return min(low, top), top
        if not self.couplings:
            return 0.0, 0.0
        top = max(float(each.mu[kind].real.max()) for each in self.couplings)
        return float(mean_eigenvalues(self.couplings, kind).real.min()), top

    def _modes(self, mu: dict[Weights, NDArray[Any]], hessians: NDArray[Any]) -> Modes:
        """Each eigenvalue with each Hessian, and with some of the particles if the rule tells them apart."""
        degrees, ids = self._particles
        hessians = np.repeat(hessians, len(ids), axis=0)
        modes = Modes.product(next(iter(mu.values())), hessians)
        by_weights = {kind: np.repeat(values, len(hessians), axis=-1) for kind, values in mu.items()}
        modes = replace(modes, by_weights=by_weights)
        if not self.trace.having(Kind.ID, Kind.DEGREE):
            return modes
        degrees, ids = (np.resize(each, len(modes.hessians)) for each in (degrees, ids))
        if "unit" in by_weights:  # an eigenvalue of the unit Laplacian lives on particles with at least half its degree
            degrees = np.maximum(degrees, np.abs(by_weights["unit"]).max(axis=0) / 2)
        return replace(modes, degrees=degrees, ids=ids)

    @cached_property
    def _particles(self) -> tuple[Floats, Floats]:
        """The degrees and the ids of some particles that stand for all."""
        graph, ids = self.problem.graph, np.zeros(1, int)
        if self.trace.having(Kind.ID):
            ids = np.linspace(0, graph.nodes - 1, min(graph.nodes, SAMPLED_IDS)).astype(int)
        if not self.trace.having(Kind.DEGREE) or graph.all_pairs:
            return np.full(len(ids), graph.nodes - 1.0), ids.astype(float)
        degrees = np.diff(graph.arcs().indptr)
        ids = np.union1d(ids, [degrees.argmin(), degrees.argmax()])
        return degrees[ids].astype(float), ids.astype(float)


def _with_stiffer(hessians: NDArray[Any], factor: float) -> NDArray[Any]:
    """The same range of Hessians, with its stiff end multiplied by a factor."""
    if factor <= 1:
        return hessians
    if len(hessians) == 2 and not np.iscomplexobj(hessians):
        return np.array([hessians[0], factor * hessians[1]])
    return np.concatenate([hessians, factor * hessians])


def _thinned(hessians: NDArray[Any]) -> NDArray[Any]:
    """Of the many complex curvatures of a min-max problem, those that allow the smallest steps."""
    if len(hessians) <= MOST_COMPLEX_CURVATURES or hessians.shape[-1] > 1:
        return hessians
    values = hessians.ravel()
    return hessians[np.argsort(values.real / (np.abs(values) ** 2 + np.finfo(float).tiny))[:MOST_COMPLEX_CURVATURES]]
