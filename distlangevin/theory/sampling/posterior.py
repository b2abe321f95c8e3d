"""A problem's posterior as a Gaussian, and the chains that describe a rule sampling it."""

from functools import cached_property
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.preconditioning import FLAT, Preconditioned, matrix_power, positive_definite
from distlangevin.dynamics.rule import Rule
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Radius
from distlangevin.objectives.solver import Unsolved, solve
from distlangevin.problem.problem import Problem
from distlangevin.theory.linear.blocks import MAX_EIGENVECTORS, GraphModes, graph_modes
from distlangevin.theory.linear.expansion import MAX_HESSIAN_ENTRIES, exact_expansion, linearised
from distlangevin.theory.sampling.chains import JointChain, ModalChain, Target
from distlangevin.tracing.linearity import is_linear, treats_particles_alike

LARGEST_DIM = 1_000
LARGEST_JOINT = 700  # numbers of state whose exact law a run can afford, several times over


class PosteriorTheory:
    def __init__(self, problem: Problem) -> None:
        assert problem.config.posterior is not None
        _refuse_unsuitable(problem)
        self.problem, self.section = problem, problem.config.posterior
        objective, nodes = problem.objective, problem.graph.nodes
        expansion = exact_expansion(objective) or linearised(objective, nodes, _posterior_mode(problem))
        self.target = Target(expansion, nodes, self.section.temperature)
        low, high = np.linalg.eigvalsh(self.target.hessian)[[0, -1]]
        if not low > 10 * FLAT * high:
            raise InputError(
                "The posterior is over 300,000 times wider in one direction than in another. "
                "Set objective.standardize = true, or lower posterior.prior_scale."
            )

    @cached_property
    def modes(self) -> GraphModes:
        """The eigenpairs of the mean graph, with the weights that the problem has."""
        mu, basis = graph_modes(self.problem.graph.mean_graph())
        if len(mu) > 1 and not mu[1] > FLAT * mu[-1]:
            raise InputError(
                "[posterior] needs a connected graph, or particles would never learn of some rows. "
                'Add edges, or set graph.component = "largest".'
            )
        return GraphModes(mu * (1 - self.problem.config.communication.drop), basis)

    @cached_property
    def batch_noise(self) -> float:
        """The variance of a mini-batch's gradient, as a multiple of T times the shard's Hessian.

        The variance of one row's gradient is T times that row's Hessian, so the multiple is rows / batch.
        """
        section: Any = self.problem.config.objective
        if section.batch is None or section.estimator is not None:
            return 0.0
        objective: Any = self.problem.objective
        return float(np.mean(np.where(objective.held > section.batch, objective.held / section.batch, 0.0)))

    @property
    def exact_links(self) -> bool:
        """Whether every message arrives at a known step, uncompressed and without delay."""
        problem, saver = self.problem, self.problem.config.communication
        return not (problem.random_links or saver.lossy or saver.delay or problem.asynchronous)

    def root(self, rule: Rule) -> Floats:
        """The square root of the rule's preconditioner."""
        dim = self.problem.objective.dim
        if not isinstance(rule, Preconditioned) or rule.preconditioner is None:
            return np.eye(dim)
        return matrix_power(positive_definite(rule.preconditioner, "dynamics.preconditioner", dim), 0.5)

    def describes(self, rule: Rule) -> bool:
        """Whether the chains below apply to the rule."""
        trace = self.problem.steady_trace(rule)
        return is_linear(trace) and treats_particles_alike(trace) and bool(self.modal(rule).period)

    def modal(self, rule: Rule, coupling: float = 1.0, start: tuple[Floats, Floats] | None = None) -> ModalChain:
        """`start` holds the means and standard deviations at step 0. By default all particles start at the mode."""
        modes = self.modes._replace(mu=coupling * self.modes.mu)
        trace = self.problem.steady_trace(unpreconditioned(rule))
        return ModalChain(self.target, modes, trace, *(start or self._at_mode), self.root(rule), self.batch_noise)

    def joint(
        self,
        rule: Rule,
        coupling: float = 1.0,
        start: tuple[Floats, Floats] | None = None,
        largest: int = LARGEST_JOINT,
    ) -> JointChain | None:
        """The exact chain of all particles. None if the run is too large, or has randomness that it would miss."""
        graph, trace = self.problem.graph, self.problem.steady_trace(rule)
        assert not isinstance(graph, Radius)
        if self.batch_noise or not self.exact_links or len(trace.vectors) * graph.nodes * trace.dim > largest:
            return None
        chain = JointChain(self.target, graph.scaled(coupling), trace, *(start or self._at_mode))
        return chain if chain.period else None

    @property
    def _at_mode(self) -> tuple[Floats, Floats]:
        return self.target.mean[None], np.zeros(len(self.target.mean))


def unpreconditioned(rule: Rule) -> Rule:
    """The rule without its preconditioner, which the modal theory treats as a change of coordinates."""
    return rule.model_copy(update={"preconditioner": None}) if isinstance(rule, Preconditioned) else rule


def _posterior_mode(problem: Problem) -> Floats:
    try:
        return solve(problem.objective.pooled(problem.graph.nodes), None, np.zeros(problem.objective.dim)).point
    except Unsolved as error:
        raise InputError(f"The posterior's mode was not found, as {error}. Set objective.standardize = true.") from None


def _refuse_unsuitable(problem: Problem) -> None:
    graph, dim = problem.graph, problem.objective.dim
    if problem.force is not None:
        raise InputError(
            "[posterior] chooses a linear coupling that holds the particles together. Remove [interaction]."
        )
    if graph.follows_positions or not graph.balanced:
        raise InputError(
            "[posterior] needs equal weights into and out of each particle, whatever the positions. Otherwise some "
            "rows would count for more than others. Use an undirected graph."
        )
    if dim > LARGEST_DIM or graph.nodes > MAX_EIGENVECTORS or graph.nodes * dim**2 > MAX_HESSIAN_ENTRIES:
        raise InputError(
            f"[posterior] holds every particle's Hessian, for up to {LARGEST_DIM:,} coordinates, "
            f"{MAX_EIGENVECTORS:,} particles and {MAX_HESSIAN_ENTRIES:,} entries in all. This problem has {dim:,} "
            f"coordinates and {graph.nodes:,} particles."
        )
