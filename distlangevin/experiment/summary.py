"""summary.json."""

from typing import Any

from distlangevin.arrays import Floats, Integers
from distlangevin.experiment.preflight import versions
from distlangevin.experiment.totals import Totals
from distlangevin.problem.optimum import optimum_summary
from distlangevin.problem.problem import Problem
from distlangevin.results.folder import FORMAT_VERSION
from distlangevin.results.series import Columns
from distlangevin.theory.costs.traffic import graph_summary
from distlangevin.theory.tuning.divergence import advice


def opening_summary(problem: Problem, owners: Integers, ranks: int, step: int) -> dict[str, Any]:
    """What is known before the first step, and what stays in the folder if the job is killed."""
    notes = list(problem.notes)
    if problem.config.communication.aggregate:
        notes.append("Aggregated: each pair of ranks trades one sum, not the states that the edges stand for.")
    return {
        "format_version": FORMAT_VERSION,
        "status": "running",
        "message": "The run is in progress, or was killed. If it was killed, add --resume to continue it.",
        "steps": step,
        "ranks": ranks,
        "dim": problem.objective.dim,
        "graph": graph_summary(problem, owners),
        "optimum": optimum_summary(problem.errors.optimum),
        "notes": notes,
        "versions": versions(),
    }


def closing_summary(
    problem: Problem, status: str, step: int, history: Columns, mean: Floats, totals: Totals, resumable: bool
) -> dict[str, Any]:
    final = {name: column[-1] for name, column in history.items() if len(column)}
    unmet = ", without meeting the limits in [stop]" if problem.config.stop.is_set else ""
    resuming = " A checkpoint is written: add --resume to go on." if resumable else ""
    message = {
        "finished": f"Ran all {step:,} steps{unmet}.",
        "converged": f"Met the limits in [stop] at step {step:,}.",
        "consensus": f"The particles agree at step {step:,}. Optimality was not tested: stop.suboptimality does that.",
        "crossed": f"Reached the levels in [stop] at step {step:,}, which is time {final.get('time', 0):.6g}.",
        "diverged": f"Diverged at step {step}, or before.",
        "abandoned": f"Abandoned at step {step:,}, as it was not worth finishing.",
        "interrupted": f"Interrupted at step {step:,}.{resuming}",
    }[status]
    if status == "diverged":
        message += f" {advice(problem)}"
    return {
        "status": status,
        "message": message,
        "steps": step,
        "final": final | {"mean": mean},
        **{name: part for name, part in totals.items() if name != "work"},
    }
