"""How much memory a run needs, and how much its ranks may use."""

import os
import re
import resource
from pathlib import Path

import numpy as np
import psutil

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.graph import Complete, Radius, Static
from distlangevin.problem.problem import Problem

OWN_GROUPS, GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Beside its particles, a rank holds a few tiles of scratch rows, and single rows for sums and transfers.
SCRATCH_TILES, TILE_ROWS, SINGLE_ROWS = 4, 32, 16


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
    return isinstance(problem.graph, Complete) and not problem.config.communication.aggregate and ranks > 1


def needed_by_rank(problem: Problem, owners: Integers, ranks: int) -> Floats:
    """An estimate in bytes."""
    job, graph, rule = problem.job, problem.graph, problem.job.rule
    counts = np.bincount(owners, minlength=ranks).astype(float)
    buffers_per_sent_field = 2 + (1 if job.communication.lossy else 0) + (2 if isinstance(graph, Radius) else 0)
    rows = counts * (buffers_per_sent_field * len(rule.sent) + len(rule.kept) + 1)
    rows += SCRATCH_TILES * np.minimum(counts, TILE_ROWS) + SINGLE_ROWS
    if holds_all_states(problem, ranks):  # in two buffers and two mailboxes
        rows += 4 * len(rule.sent) * job.nodes
    arcs = graph.adjacency.nnz / job.nodes if isinstance(graph, Static) and ranks > 1 else 0
    return 8 * job.dim * rows + counts * (12 * arcs + 32)
