"""Checks, before a run starts, that the ranks agree and that their hosts have enough memory."""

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

import distlangevin
from distlangevin.arrays import Integers
from distlangevin.comm.channel import library
from distlangevin.config.document import FILE_KEYS, Document, Source
from distlangevin.errors import InputError
from distlangevin.experiment.memory import holds_all_states, host_memory, needed_by_rank, process_memory
from distlangevin.nested import leaves
from distlangevin.problem.problem import Problem
from distlangevin.results.trajectory import LARGEST_FRAME

# A graph or a start from Python need only be passed on root, so other ranks may lack these keys.
OBJECT_KEYS = {"graph.graph", "init", "init.values"}
OBJECT_KINDS = {("graph.kind", repr("object")), ("init.kind", repr("values"))}


@dataclass(frozen=True)
class RankInfo:
    """What one rank reports to root."""

    host: str
    host_memory: int  # bytes that its host has free
    process_memory: int | None  # bytes that it may itself allocate, if there is a limit
    versions: dict[str, str]
    config: str  # digests of the changes and, if this rank can read it (only root must), of the config


@cache
def versions() -> dict[str, str]:
    import numba
    import scipy

    libraries = {module.__name__: str(module.__version__) for module in (distlangevin, np, scipy, numba)}
    return libraries | {"python": platform.python_version(), "mpi": library()}


def rank_info(source: Source | Document, changes: Mapping[str, Any]) -> RankInfo:
    content: Any = source.tables if isinstance(source, Document) else source
    if isinstance(source, str | Path):
        content = Path(source).read_bytes() if os.access(source, os.R_OK) and Path(source).is_file() else None
    parts = [changes] if content is None else [changes, content]
    config = " ".join(hashlib.sha256(repr(_agreed(part)).encode()).hexdigest() for part in parts)
    return RankInfo(platform.node(), host_memory(), process_memory(), versions(), config)


def _agreed(content: Mapping[str, Any] | bytes | None) -> Any:
    """The part of a config that ranks must agree on. Of objects and input files, root's are used."""
    if not isinstance(content, Mapping):
        return content
    agreed = []
    for dotted, value in leaves(content):
        text = repr(value) if isinstance(value, str | int | float) else ""
        if (
            dotted.rpartition(".")[2] not in FILE_KEYS
            and dotted not in OBJECT_KEYS
            and (dotted, text) not in OBJECT_KINDS
        ):
            agreed.append((dotted, text))
    return sorted(agreed)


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
    job = problem.job
    if job.record.states_every and 8 * job.nodes * job.dim > LARGEST_FRAME:
        raise InputError("A frame of trajectory.nc holds at most 2 GiB of positions. Set record.states_every = 0.")
    advice = "Use more hosts, or fewer particles or dimensions"
    if holds_all_states(problem, len(infos)):
        advice += ", or communication.aggregate"
    by_host: Counter[str] = Counter()
    for rank, (info, needed) in enumerate(zip(infos, needed_by_rank(problem, owners, len(infos)), strict=True)):
        by_host[info.host] += int(needed)
        if info.process_memory is not None and needed > info.process_memory:
            raise InputError(
                f"This run needs about {needed / 1e9:.1f} GB on rank {rank}, to which `ulimit -v` leaves "
                f"{info.process_memory / 1e9:.1f} GB. Raise that limit, or use more ranks."
            )
    for info in infos:
        if by_host[info.host] > info.host_memory:
            raise InputError(
                f"This run needs about {by_host[info.host] / 1e9:.1f} GB on {info.host}, where it may use "
                f"{info.host_memory / 1e9:.1f} GB. {advice}."
            )
