"""How much memory a run needs, and how much its ranks may use."""

import os
import re
import resource
from pathlib import Path

import numpy as np
import psutil

from distlangevin.arrays import Floats, Integers
from distlangevin.problem.problem import Problem

OWN_GROUPS, GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Beside its particles, a rank holds a few tiles of scratch rows, and single rows for sums and transfers.
SCRATCH_TILES, TILE_ROWS, SINGLE_ROWS = 4, 32, 16
DELAYED_ROWS = 3  # for each exchange in flight: its coupling, the value sent, and a public copy or a message
BETWEEN_ROUNDS = 3  # values that a step with several rounds stores from one to the next
LOSSY_PUSH_ROWS = 3  # for each arc and message: what is pushed, what waits and what arrives


def host_memory() -> int:
    """The bytes that all ranks of this job on this host may use together."""
    return min([psutil.virtual_memory().available, *_control_group_limits(), *_slurm_limits()])


def process_memory() -> int | None:
    """The bytes that `ulimit -v` leaves to this process, or None if it sets no limit."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit - psutil.Process().memory_info().vms


def _control_group_limits() -> list[int]:
    """A container or a scheduler may limit this process's own group, or any group above it."""
    files = []
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        if not controllers:
            files += [GROUP_ROOT / folder / "memory.max" for folder in (group, *group.parents)]
        elif "memory" in controllers.split(","):
            files += [GROUP_ROOT / "memory" / folder / "memory.limit_in_bytes" for folder in (group, *group.parents)]
    texts = (file.read_text().strip() for file in files if os.access(file, os.R_OK))
    return [int(text) for text in texts if text.isdigit()]


def _slurm_limits() -> list[int]:
    """Slurm states megabytes for each node (--mem) or for each CPU (--mem-per-cpu). Zero means all."""
    per_node, per_cpu = (int(os.environ.get(f"SLURM_MEM_PER_{unit}") or 0) for unit in ("NODE", "CPU"))
    # This reads like "72(x2),36". SLURM_CPUS_ON_NODE is only a fallback, as it counts the CPUs of one step.
    counts = os.environ.get("SLURM_JOB_CPUS_PER_NODE") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    cpus = max(map(int, re.findall(r"(?:^|,)(\d+)", counts)), default=0)
    return [megabytes << 20 for megabytes in (per_node, per_cpu * cpus) if megabytes]


def holds_all_states(problem: Problem, ranks: int) -> bool:
    return problem.graph.all_pairs and not problem.config.communication.aggregate and ranks > 1


def needed_by_rank(problem: Problem, owners: Integers, ranks: int) -> Floats:
    """An estimate in bytes."""
    job, graph, trace, saver = problem.job, problem.graph, problem.trace, problem.job.communication
    counts, arcs = np.bincount(owners, minlength=ranks).astype(float), graph.stored_arcs / job.nodes
    # The rows of `dim` numbers that each particle needs. Rounds reuse their buffers, but each message has its own copy.
    in_a_round = max((len(exchanges) for branch in trace.branches for exchanges in branch.rounds), default=0)
    each = len(trace.vectors) + 1.0 + in_a_round * (3 if graph.follows_positions else 1)
    if trace.rounds.max() > 1:
        each += BETWEEN_ROUNDS
    if saver.lossy:
        each += len(trace.messages) * (arcs if graph.changing or saver.drop else 1)
    elif saver.drop and "push" in trace.weights:
        each += len(trace.messages) * arcs * LOSSY_PUSH_ROWS
    if saver.delay:
        each += len(trace.messages) * (saver.lag + 1) * DELAYED_ROWS
    rows = counts * each + SCRATCH_TILES * np.minimum(counts, TILE_ROWS) + SINGLE_ROWS
    if holds_all_states(problem, ranks):  # Each is held in two state buffers and two message buffers.
        rows += 4 * in_a_round * job.nodes
    remembered = np.bincount(owners, np.broadcast_to(problem.objective.memory_size(), job.nodes), ranks)
    arc_bytes = 12 * arcs if ranks > 1 else 0.0  # A single rank uses root's copy of the graph.
    return 8 * (job.dim * rows + remembered) + counts * (arc_bytes + 32)
