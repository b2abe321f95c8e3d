"""The graph, objective and prediction of a finished run, made again from its config.

A result folder may come from anyone, so no code that it names is ever run.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.config.document import FILE_KEYS, Document
from distlangevin.design.rules import DESIGNED_WEIGHT_RULES
from distlangevin.dynamics.kinds import RULES
from distlangevin.errors import InputError, explain
from distlangevin.files.particle_files import digest_of, file_of, is_pattern
from distlangevin.nested import leaves
from distlangevin.objectives.kinds import OBJECTIVES
from distlangevin.objectives.landscapes import Scaled
from distlangevin.objectives.objective import Objective
from distlangevin.problem.problem import Problem, assemble
from distlangevin.report.forecasts import TOO_SLOW
from distlangevin.report.panel import LeftOut
from distlangevin.results.folder import STATE
from distlangevin.results.result import Result

SMALL_NODES, SMALL_DESIGNED_NODES = 5_000, 100
QUICK_KINDS = "empty", "ring", "path", "star", "complete", "mean_field", "grid", "torus", "radius"
QUICK_SETUP = 4.0  # seconds: a run that took longer to set up would hold up its report
MOST_PREDICTED_NUMBERS = 200_000


@contextmanager
def _or_left_out() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise LeftOut(explain(error).rstrip(".")) from None


class Rebuilt:
    """Each part raises LeftOut if it cannot be had."""

    def __init__(self, result: Result) -> None:
        self.result, self.config, self.summary = result, result.config, result.summary
        self.nodes: int = self.summary["graph"]["nodes"]
        self.dim: int = self.summary["dim"]

    @cached_property
    def network(self) -> Problem:
        """The run's graph, start and partition, with no objective."""
        graph = self.config["graph"]
        if graph.get("weights") in DESIGNED_WEIGHT_RULES:
            may_be_slow = self.nodes > SMALL_DESIGNED_NODES
        else:
            may_be_slow = self.nodes > SMALL_NODES and graph["kind"] not in QUICK_KINDS
        if may_be_slow:
            self._require_quick_setup("graph")
        placing = ("init",) if graph["kind"] == "radius" else ()
        coupling = self.config.get("posterior", {}).get("coupling", 1.0)
        coupled = graph | {"strength": graph.get("strength", 1.0) * coupling}
        flat = {"kind": "zero", "dim": self.dim}
        problem = self._assembled(("graph", "partition", *placing), graph=coupled, objective=flat)
        if problem.graph.nodes != self.nodes:
            raise LeftOut("the config no longer gives the graph that was run")
        return problem

    @cached_property
    def owners(self) -> Integers:
        with _or_left_out():
            return self.network.owners(self.summary["ranks"])

    @cached_property
    def objective(self) -> Objective:
        self._refuse_code()
        if self.nodes > SMALL_NODES and "data" in self.config["objective"]:
            self._require_quick_setup("data")
        return self._assembled(("objective",), graph={"kind": "empty", "nodes": self.nodes}).objective

    def for_prediction(self, steps: int) -> Document:
        """The config to predict from. It ends at this step, whatever [stop] says."""
        self._refuse_code()
        if self.config["dynamics"]["kind"] not in RULES:
            raise LeftOut("the rule is your own code")
        if self.summary["status"] == "diverged":
            raise LeftOut("the run diverged")
        if issubclass(OBJECTIVES.get(self.config["objective"]["kind"], object), Scaled):
            raise LeftOut("on a landscape that is not convex, it would hold only near one minimum")
        if self.nodes * self.dim > MOST_PREDICTED_NUMBERS:
            raise LeftOut(TOO_SLOW)
        if self.config.get("interaction", {}).get("kind") == "python":
            raise LeftOut("the pair force is your own code, which a report never runs")
        # Observables are the user's code too, but the prediction does not need them.
        record = {name: value for name, value in self.config["record"].items() if name != "observables"}
        kept = tuple(name for name in self.config if name != "record")
        return self._document(kept, steps=steps, stop={}, record=record)

    def final_positions(self, ids: Integers) -> Floats:
        """The last positions of these particles, without reading the rest of a large state."""
        folder = self.result.folder
        on_disk = folder is not None and (folder / STATE).exists()
        state = np.load(folder / STATE, mmap_mode="r") if folder and on_disk else self.result.state
        if state is None:
            raise LeftOut("there are no final positions, as a run writes them only when it ends")
        return np.array(state[ids])

    def _refuse_code(self) -> None:
        if self.config["objective"]["kind"] in ("python", "torch", "jax") or "prox" in self.config["objective"]:
            raise LeftOut("the objective is your own code, which a report never runs")

    def _require_quick_setup(self, what: str) -> None:
        if self.summary.get("seconds", {}).get("setup", np.inf) > QUICK_SETUP:
            raise LeftOut(f"the {what} of these {self.nodes:,} particles would take too long to build again")

    def _assembled(self, kept: tuple[str, ...], **replaced: Any) -> Problem:
        with _or_left_out():
            return assemble(self._document(kept, **replaced).validated())

    def _document(self, kept: tuple[str, ...], **replaced: Any) -> Document:
        tables = {name: self.config[name] for name in ("seed", "trial", *kept) if name in self.config}
        for dotted, name in _files(tables):
            if not is_pattern(name):
                self._require_unchanged(dotted, Path(name))
                continue
            self._require_quick_setup("data")  # the run's ranks shared the reading, and this process would do it all
            for particle in range(self.nodes):
                self._require_unchanged(f"{dotted}.{particle}", file_of(Path(name), particle))
        return Document(tables | replaced, self.result.folder or Path.cwd())

    def _require_unchanged(self, dotted: str, path: Path) -> None:
        if self.result.folder is None and not path.is_absolute():
            raise LeftOut(f"{dotted} came from a Python object, which only a run with a folder saves")
        path = (self.result.folder or Path()) / path
        if not path.is_file():
            raise LeftOut(f"{path} is gone")
        known = self.summary.get("identity", {}).get(dotted)
        if known and known != digest_of(path):
            raise LeftOut(f"{path} has changed since the run")


def _files(tables: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The dotted keys that name files, with those files."""
    for dotted, value in leaves(tables):
        if dotted.rpartition(".")[2] in FILE_KEYS and isinstance(value, str) and not value.startswith("sklearn:"):
            yield dotted, value
