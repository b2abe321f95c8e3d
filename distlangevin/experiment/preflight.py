"""Checks, before a run starts, that the ranks agree and that their hosts have room."""

import hashlib
import os
import platform
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import distlangevin
from distlangevin.arrays import Integers
from distlangevin.comm.channel import library
from distlangevin.config.document import FILE_KEYS, Document, Source
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Complete, Radius, Static
from distlangevin.nested import leaves
from distlangevin.problem.problem import Problem
from distlangevin.results.trajectory import LARGEST_FRAME

GROUP_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class RankInfo:
    """What one rank reports to root."""

    host: str
    memory: int  # bytes that its host has free
    versions: dict[str, str]
    config: str  # digests of the changes and, if this rank can read it (only root must), of the config


@cache
def versions() -> dict[str, str]:
    import numba
    import scipy

    libraries = {module.__name__: str(module.__version__) for module in (distlangevin, np, scipy, numba)}
    return libraries | {"python": platform.python_version(), "mpi": library()}


def rank_info(source: Source | Document, changes: Mapping[str, Any]) -> RankInfo:
    memory = psutil.virtual_memory().available
    limits = [text for path in GROUP_LIMITS if path.exists() and (text := path.read_text().strip()).isdigit()]
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(str(megabytes << 20))
    content: Any = source.tables if isinstance(source, Document) else source
    if isinstance(source, str | Path):
        content = Path(source).read_bytes() if os.access(source, os.R_OK) and Path(source).is_file() else None
    digests = [hashlib.sha256(repr(_agreed(part)).encode()).hexdigest() for part in (changes, content)]
    config = digests[0] if content is None else " ".join(digests)
    return RankInfo(platform.node(), min([memory, *map(int, limits)]), versions(), config)


def _agreed(content: Mapping[str, Any] | bytes | None) -> Any:
    """The part of a config that ranks must agree on. Of objects and input files, root's are used."""
    if not isinstance(content, Mapping):
        return content
    keys = ((dotted, value) for dotted, value in leaves(content) if dotted.rpartition(".")[2] not in FILE_KEYS)
    return sorted((dotted, repr(value) if isinstance(value, str | int | float) else "") for dotted, value in keys)


def refuse_disagreement(infos: list[RankInfo]) -> None:
    root = infos[0]
    for rank, other in enumerate(infos):
        for name, version in root.versions.items():
            if other.versions.get(name) != version:
                raise InputError(
                    f"Rank {rank} on {other.host} has {name} {other.versions.get(name)}, but rank 0 has {version}. "
                    "Use one environment on every host."
                )
        if any(mine != theirs for mine, theirs in zip(root.config.split(), other.config.split(), strict=False)):
            raise InputError(f"Rank {rank} on {other.host} sees a different config from rank 0. Give all the same one.")


def refuse_oversize(problem: Problem, owners: Integers, infos: list[RankInfo]) -> None:
    job, graph = problem.job, problem.graph
    state_bytes, rule = 8 * job.dim, job.rule
    if job.record.states_every and job.nodes * state_bytes > LARGEST_FRAME:
        raise InputError("A frame of trajectory.nc holds at most 2 GiB of positions. Set record.states_every = 0.")
    copies = (2 + job.communication.lossy + 2 * isinstance(graph, Radius)) * len(rule.sent) + len(rule.kept) + 1
    arcs = graph.adjacency.nnz / job.nodes if isinstance(graph, Static) and len(infos) > 1 else 0
    # Without `aggregate`, a rank of a complete graph holds everyone's state: twice, and in two mailboxes.
    everyone = isinstance(graph, Complete) and not job.communication.aggregate and len(infos) > 1
    needs: Counter[str] = Counter()
    for rank, count in enumerate(np.bincount(owners)):
        ghosts = 4 * len(rule.sent) * job.nodes * state_bytes if everyone else 0
        needs[infos[rank].host] += int(count * (copies * state_bytes + 12 * arcs + 32)) + ghosts
    for host, free in {other.host: other.memory for other in infos}.items():
        if needs[host] > free:
            raise InputError(
                f"This run needs about {needs[host] / 1e9:.1f} GB on {host}, which has {free / 1e9:.1f} GB free. "
                f"Use more hosts, or fewer particles or dimensions{', or communication.aggregate' * everyone}."
            )
