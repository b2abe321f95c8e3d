"""How long a probe may go on. Work is counted from the problem's sizes, not timed, so that results repeat.

Its unit is about a nanosecond of a current core.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from distlangevin.objectives.distributed import remote_features
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.user import UserObjective
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns

MOST_WORK = 4e8
COPIES = 4  # two on the run's graph, and two with halved weights
RUN_LENGTHS = 4  # the most steps of a copy, for each of the run's own
FEWEST_STEPS = 120
SETUP_STEPS = 20  # building a copy takes as long as this many steps with full gradients
STEP_WORK, PYTHON_STEP_WORK = 300, 30_000


class MostSteps(NamedTuple):
    """What each copy of the run may take."""

    as_run: int
    with_full_gradients: int  # 0 if too few to be of use


def most_steps(problem: Problem, history: Columns) -> MostSteps | str:
    """The cap, or why there is no probe."""
    if reason := _why_no_probe(problem):
        return reason
    probe, steps = problem.config.record.probe, int(history["step"][-1]) if len(history["step"]) else 0
    factor = 1.0 if probe is None else float(probe)
    if factor * RUN_LENGTHS * steps < FEWEST_STEPS:
        return "the run is too short to probe"
    per_step = {name: float(np.nan_to_num(history[name][-1])) / steps for name in history}
    gradients = problem.graph.nodes * _gradient_work(problem.objective)
    rest = _work_without_gradients(problem, per_step)
    copies = COPIES + 2 if problem.objective.stochastic else COPIES  # a further pair may take full gradients
    work = factor * MOST_WORK / copies - SETUP_STEPS * (rest + gradients)

    def steps_with(gradients_per_step: float) -> int:
        most = min(work / (rest + gradients_per_step * gradients), factor * RUN_LENGTHS * steps, 2**30)
        return int(most) if most >= FEWEST_STEPS else 0

    full = steps_with(max(per_step["gradients"], 1.0))
    # Under compression the probe always takes full gradients.
    as_run = full if problem.config.communication.lossy else steps_with(per_step["gradients"])
    return MostSteps(as_run, full) if as_run else "the run is too large to probe within the cap that record.probe sets"


def _why_no_probe(problem: Problem) -> str | None:
    """Why two copies of this run cannot show its rate, if they cannot."""
    if problem.graph.nodes == 1:
        return "a single particle has no one to agree with"
    if not problem.has_objective and (problem.spectrum.components or 1) > 1 and not problem.graph.directed:
        return "the graph is disconnected"
    if isinstance(problem.objective, UserObjective) and problem.objective.stochastic:
        return "two copies of the run cannot share the draws of your gradient"
    remote = remote_features(problem.objective)
    if remote is not None and remote.owners.ranks > 1:
        return "a probe runs on root alone, and the particles' data stays on their own ranks"
    return None


def _work_without_gradients(problem: Problem, per_step: dict[str, float]) -> float:
    graph, config, objective = problem.graph, problem.config, problem.objective
    numbers, saver = graph.nodes * objective.dim, config.communication
    compiled = all(part.compiled for part in (objective, objective.regulariser or objective, saver, problem.trace))
    work = STEP_WORK if compiled else PYTHON_STEP_WORK + 10.0 * numbers
    work += numbers * (0.5 * len(problem.trace.vectors) + per_step["rounds"] * (10 if saver.lossy else 0.3))
    if config.dynamics.sigma:
        work += 2 * numbers
    if not graph.all_pairs:
        work += per_step["edge_messages"] * (1 + 0.2 * objective.dim)
    if graph.changing or saver.drop:
        work += 10 * per_step["rounds"] * graph.stored_arcs
    if graph.follows_positions:
        work += 100 * graph.nodes + 10 * per_step["edge_messages"]
    return work


def _gradient_work(objective: Objective) -> float:
    """The work of one particle's full gradient. An objective states it as infinite if root cannot compute it."""
    if (stated := getattr(objective, "gradient_work", None)) is not None:
        return 0.25 * float(stated)  # it is stated in multiply-adds
    if isinstance(objective, Sharded):
        table = objective.local().features
        rows, columns = table.shape[0], table.shape[1]
        per_row = objective.dim * (2 * table.size / (rows * columns) if issparse(table) else 0.3)
        return 50 + float(objective.held.mean()) * (8 + per_row)
    if objective.compiled:
        return objective.dim * (1 + 0.05 * min(objective.dim, 2_000))
    return 1_000 + 100 * objective.dim
