"""A config's graph, objective and start."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.config.schema import Config
from distlangevin.design.rules import DESIGNED_WEIGHT_RULES
from distlangevin.dynamics.rule import Rule
from distlangevin.engine.interaction import PairForce
from distlangevin.engine.network.model import NetworkModel
from distlangevin.engine.observable_plan import ObservablePlan
from distlangevin.engine.settings import Job
from distlangevin.engine.start import FromModel, Start
from distlangevin.graphs.graph import Complete, Graph, Radius, Static
from distlangevin.graphs.kinds import GraphSection
from distlangevin.graphs.spectrum import Spectrum, spectrum
from distlangevin.graphs.weights import WEIGHT_RULES
from distlangevin.objectives.errors import ErrorPlan
from distlangevin.objectives.model_objective import ModelObjective
from distlangevin.objectives.objective import Curvature, Objective
from distlangevin.objectives.owners import Owners, owners_of_run
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.problem.defaults import record_for, start_for
from distlangevin.problem.network import network_model
from distlangevin.problem.observables import plan_observables
from distlangevin.problem.reuse import reused
from distlangevin.tracing.operations import Context
from distlangevin.tracing.trace import Trace

SAMPLED_NUMBERS = 100_000


@dataclass(frozen=True)
class Problem:
    config: Config
    graph: Graph
    spectrum: Spectrum
    objective: Objective
    curvature: Curvature | None
    notes: tuple[str, ...]  # what the user should know before the run
    errors: ErrorPlan = field(default_factory=ErrorPlan)  # empty until the optimum has been looked for
    network: NetworkModel | None = None
    force: PairForce | None = None  # None for linear springs
    observables: ObservablePlan = field(default_factory=ObservablePlan)

    @property
    def start(self) -> Start:
        assert self.config.init is not None
        return self.config.init

    @property
    def fixed(self) -> bool:
        """Whether every exchange applies one symmetric L, so that its eigenvalues describe the run exactly."""
        return not (self.graph.directed or self.graph.changing or self.config.communication.drop)

    @property
    def random_links(self) -> bool:
        """Whether chance decides which links carry a round's messages."""
        return self.graph.random or bool(self.config.communication.drop)

    @property
    def has_objective(self) -> bool:
        return self.config.objective.kind != "zero"

    @property
    def quadratic(self) -> bool:
        """Whether the Hessians are the same at every point."""
        return self.curvature is not None and self.curvature.constant

    @property
    def one_hessian(self) -> bool:
        """Whether all particles have the same Hessian at any one point."""
        return self.curvature.shared if self.curvature else self.objective.shared

    @property
    def convexity(self) -> float | None:
        """A lower bound on the curvature of every f_i. None if they are not known to be convex."""
        return self.curvature.convexity if self.curvature else None

    @property
    def noisy(self) -> bool:
        """Whether the rule adds noise, or the gradients have some."""
        return bool(self.config.dynamics.sigma or self.objective.stochastic)

    @property
    def asynchronous(self) -> bool:
        return self.network is not None and self.network.asynchronous

    @property
    def trial_seed(self) -> int:
        """The seed of the start, the noise and the batches. In trial 0 it is the config's own."""
        config = self.config
        if config.trial == 0:
            return config.seed
        # Hashing keeps the trials of neighbouring seeds apart, and the shift makes the result a valid seed.
        hashed = np.random.SeedSequence(config.seed, spawn_key=(config.trial,)).generate_state(1, np.uint64)
        return int(hashed[0]) >> 1

    @property
    def job(self) -> Job:
        config = self.config
        return Job(
            seed=self.trial_seed,
            steps=config.steps,
            nodes=self.graph.nodes,
            dim=self.objective.dim,
            rule=config.dynamics,
            record=config.record,
            stop=config.stop,
            communication=config.communication,
            checkpoint=config.checkpoint,
            context=self.context,
            errors=self.errors,
            dtype=config.dtype,
            force=self.force,
            observables=self.observables,
            network=self.network,
            moments=config.posterior is not None,
        )

    @cached_property
    def context(self) -> Context:
        saver, ends = self.config.communication, None
        if saver.accelerate:
            # Rounding them outwards keeps a run's path from depending on the eigensolver's last bits.
            low, high = self.spectrum_ends
            ends = float(f"{low * (1 - 1e-6):.7g}"), float(f"{high * (1 + 1e-6):.7g}")
        return Context(
            dim=self.objective.dim,
            has_objective=self.has_objective,
            proximal=self.objective.proximal,
            every=saver.every,
            rounds=saver.rounds,
            spectrum=ends,
            unreliable=saver.drop > 0,
            dual_gain=saver.dual_gain or 1.0,
        )

    @cached_property
    def spectrum_ends(self) -> tuple[float, float]:
        """lambda2 and lambda_max, or 0 where there is none. It waits for the eigensolver if it must."""
        figures = self.spectrum
        if None in (figures.lambda2, figures.lambda_max) and not self.graph.follows_positions:
            figures = spectrum(self.graph, patient=True)
        return figures.lambda2 or 0.0, figures.lambda_max or 0.0

    @cached_property
    def trace(self) -> Trace:
        """The step of the config's rule, whose automatic keys must have been settled."""
        return Trace(self.config.dynamics, self.context, self.trial_seed)

    def steady_trace(self, rule: Rule | None = None) -> Trace:
        """The step of a rule, by default the config's, without its schedules.

        Its step size need not be settled, as the theory tries others.
        """
        rule = self.config.dynamics if rule is None else rule
        step = 1.0 if rule.step == "auto" else rule.step
        steady = rule.model_copy(update={"step": step, "step_schedule": None, "sigma_schedule": None})
        return Trace(steady, self.context, self.trial_seed)

    def last_step_size(self, steps: int) -> float:
        """The step size that a schedule has reached at the end of a run of so many steps."""
        return float(self.config.dynamics.step_sizes(np.array([max(steps - 1, 0)]))[0])

    def with_config(self, **parts: Any) -> Problem:
        """The same graph and objective, with some parts of the config replaced."""
        return replace(self, config=replace(self.config, **parts))

    def with_notes(self, *notes: str) -> Problem:
        return replace(self, notes=(*self.notes, *notes))

    def with_scaled_weights(self, factor: float, *, patient: bool = False) -> Problem:
        if factor == 1:
            return self
        graph = self.graph.scaled(factor)
        return replace(self, graph=graph, spectrum=spectrum(graph, patient=patient))

    def positions(self, ids: Integers | None = None) -> Floats:
        """Where some particles start; by default, all."""
        ids = np.arange(self.graph.nodes) if ids is None else ids
        if isinstance(self.start, FromModel) and isinstance(self.objective, ModelObjective):
            return self.objective.initial(self.trial_seed, ids, self.start.same)
        return self.start.positions(self.trial_seed, ids, self.objective.dim)

    def owners(self, ranks: int) -> Integers:
        """The rank that owns each particle at the start."""
        positions = self.positions() if self.graph.follows_positions and ranks > 1 else None
        return self.config.partition.owners(self.graph, ranks, positions)

    @cached_property
    def smoothness(self) -> float:
        """The largest curvature of any f_i: a bound where one is known, or else as measured at the start."""
        if self.curvature is not None:
            return reused("smoothness", _smoothness_bound, self.objective)
        objective, x = self.sample()
        return objective.smoothness(x)

    def sample(self) -> tuple[Objective, Floats]:
        """The functions and the starts of some particles that stand for all."""
        count = min(self.graph.nodes, 1 + SAMPLED_NUMBERS // self.objective.dim)
        ids = np.linspace(0, self.graph.nodes - 1, count).astype(int)
        return self.objective.shard(ids), self.positions(ids)


def assemble(config: Config, *, patient: bool = False) -> Problem:
    """Build the objects, and fill in the defaults that depend on them. The rule stays as it was given."""
    graph, graph_section, figures = reused("graph", _build_graph, config.graph, config.seed, patient)
    force = config.interaction.pair_force() if config.interaction else None
    asynchronous = config.network is not None and config.network.asynchronous
    links_act_separately = config.communication.drop or asynchronous or (force and not force.is_kuramoto)
    if isinstance(graph, Complete) and links_act_separately:
        graph = graph.as_static()  # One sum over all particles cannot then stand in for the links.
    elif isinstance(graph, Complete) and not graph.weight:
        graph = Static(csr_array((graph.nodes, graph.nodes)))  # with no weight there is nothing to send
    readers = _file_readers(config, graph)
    objective, curvature = reused(
        "objective", _build_objective, config.objective, graph.nodes, config.seed, config.dtype, readers
    )
    start = start_for(config.init, objective)
    start.check(graph.nodes, objective.dim)
    record, record_notes = record_for(config.record, config.stop, objective)
    if isinstance(graph, Radius) and record.cluster_distance is None:
        record = record.model_copy(update={"cluster_distance": float(graph.radii[-1])})
    notes = [*graph.notes, *objective.notes, *record_notes, *figures.notes()]
    config = replace(config, graph=graph_section, init=start, record=record)
    network = None
    if config.network is not None:
        network = reused("network", network_model, config.network, graph_section, graph, objective)
    problem = Problem(config, graph, figures, objective, curvature, tuple(notes), network=network, force=force)
    config.objective.verify(objective, problem.positions, graph.nodes)
    problem = replace(problem, observables=plan_observables(config, objective.dim, problem.positions))
    if config.posterior is not None and config.posterior.coupling != "auto":
        return problem.with_scaled_weights(config.posterior.coupling, patient=patient)
    return problem


def _build_graph(section: GraphSection, seed: int, patient: bool) -> tuple[Graph, GraphSection, Spectrum]:
    graph, resolved = section.build(seed, WEIGHT_RULES | DESIGNED_WEIGHT_RULES)
    return graph, resolved, spectrum(graph, patient=patient)


def _file_readers(config: Config, graph: Graph) -> Owners | None:
    """Particles with files of their own are placed first, so that only its owner reads each file."""
    owners = owners_of_run() if config.objective.has_particle_files else None
    if owners is not None:
        owners.place(config.partition.owners(graph, owners.ranks))
    return owners


def _build_objective(
    section: ObjectiveSection, particles: int, seed: int, dtype: str, readers: Owners | None
) -> tuple[Objective, Curvature | None]:
    objective = section.read_by(readers).build(particles, seed, dtype)
    return objective, objective.curvature()


def _smoothness_bound(objective: Objective) -> float:
    return objective.smoothness(np.zeros((1, objective.dim)))
