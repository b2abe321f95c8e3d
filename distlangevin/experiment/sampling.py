"""Bringing what a sampler has accumulated to root, and turning it into results."""

from typing import Any

from distlangevin.arrays import Floats
from distlangevin.comm.ledger import Purpose
from distlangevin.engine.batch_moments import BatchMoments
from distlangevin.engine.frames import Frames
from distlangevin.engine.moments import Moments
from distlangevin.engine.simulation import Simulation
from distlangevin.experiment.output import Output
from distlangevin.problem.problem import Problem
from distlangevin.theory.sampling.accuracy import add_posterior, sampled_posterior
from distlangevin.theory.sampling.measured_gap import measured_gap


def collect_samples(simulation: Simulation, step: int) -> dict[str, Floats]:
    """Collective. Root gets the rows of each accumulator, by name."""
    collected = {}
    for accumulator in simulation.accumulators:
        saved = accumulator.saved(step)
        transfer = simulation.transfer_of(saved, Purpose.STATISTICS)
        collected[accumulator.name] = transfer.gather(saved.rows, Purpose.STATISTICS)
    return collected


def report_samples(problem: Problem, samples: dict[str, Floats], summary: dict[str, Any], output: Output) -> None:
    """Add to the summary of a run that has ended, and put out posterior.npz."""
    steps, diverged = summary["steps"], summary["status"] == "diverged"
    if Frames.name in samples:
        gap = measured_gap(problem, samples[Frames.name], steps, diverged)
        summary["accounting"] = summary.get("accounting", {}) | gap
    if Moments.name in samples and steps and not diverged:
        batches, final = BatchMoments.from_rows(samples[Moments.name], steps), summary["final"]
        # An interrupted run's last row may be from an earlier step.
        edge_messages = final["edge_messages"] * steps / final["step"] if final.get("step") else 0
        posterior, arrays = sampled_posterior(problem, batches, edge_messages)
        add_posterior(summary, posterior)
        output.add_posterior(arrays)
        if not posterior["mixed"]:
            needed = posterior["steps_needed"]
            summary["message"] += f" That is too short to have mixed: it needs about {needed:,} steps."
