"""From a [compare] table to a config for each method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from distlangevin.config.document import Document
from distlangevin.config.schema import Config, parse
from distlangevin.dynamics.rule import Rule
from distlangevin.errors import InputError, explain
from distlangevin.nested import leaves
from distlangevin.studies.comparison.goal import Goal
from distlangevin.studies.comparison.section import CompareSection
from distlangevin.studies.grid import digest_of

STEP, GAIN, DUAL_GAIN = "dynamics.step", "communication.gain", "communication.dual_gain"
MEASURED = "lambda2", "lambda_max"  # "auto" reads these from the graph, which leaves nothing to tune
ROWS_PER_RUN = 50  # recording at least this often gives the cost at the tolerance to within 2%


@dataclass(frozen=True)
class Method:
    name: str
    changes: dict[str, Any]  # laid over the config, with the goal as its [stop]
    automatic: list[str]  # the dotted keys that are left to tuning
    given_step: float | None
    steps: int
    seed: int
    first_trial: int
    record_every: int
    fixed_recording: bool  # the user chose record.every
    digest: str  # of all that shapes its runs

    def recording(self, steps: int) -> dict[str, int]:
        """How often to record a run of about so many steps, as [stop] is tested only at recorded ones."""
        if self.fixed_recording:
            return {"record.every": self.record_every}
        return {"record.every": max(1, min(self.record_every, steps // ROWS_PER_RUN))}


@dataclass(frozen=True)
class Lineup:
    document: Document  # without [compare]
    goal: Goal
    trials: int
    methods: list[Method]


def read_lineup(document: Document, ranks: int) -> Lineup:
    """Every method is validated here, so that a typo stops the comparison before its first run."""
    tables = dict(document.tables)
    if "compare" not in tables:
        raise InputError('The config has no [compare] table. Add one, with such as methods = ["dgd", "nids"].')
    if "sweep" in tables:
        raise InputError("A comparison takes no [sweep]. Remove it, and list the variants in compare.methods.")
    section = parse(CompareSection, tables.pop("compare"), "compare", document.folder)
    base = replace(document, tables=tables)
    named = _named_changes(section.methods)
    configs = [_validated(base, name, changes) for name, changes in named.items()]
    goal = Goal(section.error or _default_error(configs), section.tolerance, section.cost)
    methods = [_method(base, name, changes, goal, ranks) for name, changes in named.items()]
    return Lineup(base, goal, section.trials, methods)


def _default_error(configs: list[Config]) -> str:
    objectives = [config.objective for config in configs]
    if all(objective.kind == "zero" for objective in objectives):
        return "consensus_error"
    # Particles with one Hessian bring their mean to the optimum without any message, so a method could win by
    # sending none. The distance also counts their disagreement. A given matrix may have no unique optimum.
    if all(objective.kind == "quadratic" and getattr(objective, "matrix", None) is None for objective in objectives):
        return "distance"
    return "suboptimality"


def _named_changes(entries: list[Any]) -> dict[str, dict[str, Any]]:
    named: dict[str, dict[str, Any]] = {}
    for number, entry in enumerate(entries, 1):
        changes = _changes(entry, number)
        name = changes.pop("name", None) or _rule_name(changes.get("dynamics", changes.get("dynamics.kind")))
        if not isinstance(name, str) or name in named:
            raise InputError(
                f"compare.methods: method {number} needs a name of its own, "
                f'as in {{name = "method {number}", dynamics.kind = "nids"}}.'
            )
        if any(key.partition(".")[0] == "stop" for key in changes):
            raise InputError(f"compare.methods: {name!r} sets [stop], but all methods stop at compare.tolerance.")
        named[name] = changes
    return named


def _changes(entry: Any, number: int) -> dict[str, Any]:
    if isinstance(entry, Mapping):
        return dict(leaves(entry, into_lists=False))
    if isinstance(entry, Rule):
        return {"dynamics": entry}
    if isinstance(entry, str) or (isinstance(entry, type) and issubclass(entry, Rule)):
        return {"dynamics.kind": entry}
    raise InputError(
        f"compare.methods: method {number} must be a rule's name, a table of keys, or a Rule class or object."
    )


def _rule_name(rule: Any) -> Any:
    rule_class = type(rule) if isinstance(rule, Rule) else rule
    if isinstance(rule_class, type):
        return vars(rule_class).get("kind", rule_class.__name__)  # a subclass must not take its parent's name
    return rule


def _validated(base: Document, name: str, changes: Mapping[str, Any]) -> Config:
    try:
        return base.changed(changes).validated()
    except InputError as error:
        raise InputError(f"{error} (In the method {name!r}.)") from None


def _method(base: Document, name: str, changes: dict[str, Any], goal: Goal, ranks: int) -> Method:
    changes = changes | {"stop": {goal.error: goal.tolerance}}
    config = _validated(base, name, changes)
    if config.chooses_steps:  # All methods must have the same cap, which [posterior] would choose for each.
        changes["steps"] = config.steps
    if config.steps == 0:
        raise InputError("steps caps each run of a comparison, so it must be at least 1.")
    try:
        digest = digest_of(base.changed(changes), config, ranks)
    except OSError as error:
        raise InputError(f"{explain(error)} (In the method {name!r}.)") from None
    keys = [key for key, value in config.dynamics if isinstance(value, str) and value == "auto"]
    automatic = [f"dynamics.{key}" for key in keys if key not in MEASURED]
    if config.communication.lossy and config.communication.gain is None:
        automatic.append(GAIN)
    if config.communication.dual_gain is None and {STEP, GAIN} & set(automatic):
        automatic.append(DUAL_GAIN)  # a run solves it only along with those two, which tuning gives as numbers
    given_step = None if STEP in automatic else float(config.dynamics.step)
    every, fixed_recording = config.record.every, "every" in config.record.model_fields_set
    return Method(
        name, changes, automatic, given_step, config.steps, config.seed, config.trial, every, fixed_recording, digest
    )
