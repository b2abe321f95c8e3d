"""A whole config, validated."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import ValidationError

from distlangevin.config.posterior import Posterior, default_sampler, implied_tables
from distlangevin.design.section import DesignSection
from distlangevin.dynamics.kinds import RULES, SCHEMES
from distlangevin.dynamics.rule import Rule
from distlangevin.dynamics.schedule import Schedule
from distlangevin.engine.interaction import INTERACTIONS, Interaction
from distlangevin.engine.network.section import Network
from distlangevin.engine.settings import Checkpoints, Communication, Record, Stop
from distlangevin.engine.start import STARTS, Start
from distlangevin.errors import InputError, nearest
from distlangevin.graphs.kinds import GRAPHS, GraphSection
from distlangevin.graphs.partition import PARTITIONS, Partition
from distlangevin.objectives.kinds import OBJECTIVES
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.section import Section, key


class Top(Section):
    """The keys above the first table."""

    seed: int = key("Fixes everything random: graph, problem, start and noise.", 0, ge=0, lt=2**63)
    trial: int = key("Draws another start, noise and batches for the same graph, problem and split.", 0, ge=0)
    steps: int = key(
        "How many steps to run, unless [stop] ends the run sooner. With [posterior], enough to mix.",
        1000,
        ge=0,
        lt=2**31,
    )
    dtype: Literal["float64", "float32"] = key("Of states and messages. Statistics are summed in float64.", "float64")


class Kinds(NamedTuple):
    """The choices for a table's `kind`."""

    sections: Mapping[str, type[Section]]
    default: str | None  # None if the kind must be given


KINDS = {
    "graph": Kinds(GRAPHS, None),
    "objective": Kinds(OBJECTIVES, None),
    "dynamics": Kinds(RULES, "overdamped"),
    "interaction": Kinds(INTERACTIONS, "linear"),
    "init": Kinds(STARTS, "normal"),
    "partition": Kinds(PARTITIONS, "metis"),
}
PLAIN: dict[str, type[Section]] = {
    "record": Record,
    "stop": Stop,
    "communication": Communication,
    "checkpoint": Checkpoints,
    "design": DesignSection,
}
# These are None if the config does not have them.
OPTIONAL: dict[str, type[Section]] = {"network": Network, "posterior": Posterior}
KEPT_FOR_STUDIES = "sweep", "compare"


@dataclass(frozen=True)
class Config:
    seed: int
    trial: int
    dtype: str
    steps: int
    graph: GraphSection
    objective: ObjectiveSection
    dynamics: Rule
    interaction: Interaction | None  # None is linear
    init: Start | None  # None leaves the choice to the objective
    partition: Partition
    record: Record
    stop: Stop
    communication: Communication
    checkpoint: Checkpoints
    design: DesignSection
    posterior: Posterior | None
    network: Network | None
    chooses_steps: bool = False  # [posterior] is to replace `steps`, which was not given

    def as_dict(self) -> dict[str, Any]:
        """The keys of a run, in the shape that `validate` takes."""
        tables: dict[str, Any] = {}
        for name in (field.name for field in fields(self) if field.name not in ("design", "chooses_steps")):
            value = getattr(self, name)
            if isinstance(value, Section):
                # Python objects, such as a graph or an array, are passed on as they are, without being copied.
                objects = {k: v for k, v in value if type(value).model_fields[k].annotation is Any}
                keys = value.model_dump(exclude_none=True, exclude=set(objects))
                kind = {"kind": getattr(value, "kind", type(value).__name__)} if name in KINDS else {}
                value = kind | {k: v for k, v in objects.items() if v is not None} | keys
            if value is not None:
                tables[name] = value
        if self.trial == 0:  # Stored results that lack the key are trial 0, and must keep their identity.
            del tables["trial"]
        return tables


def validate(document: Mapping[str, Any], folder: Path) -> Config:
    """Paths are relative to `folder`."""
    known = [*Top.model_fields, *KINDS, *PLAIN, *OPTIONAL, *KEPT_FOR_STUDIES]
    for name in document:
        if name not in known:
            raise InputError(f"Unknown key {name!r}. {_where_it_belongs(name) or nearest(str(name), known)}")
    if "graph" not in document:
        raise InputError('The config has no [graph]. Add one, such as kind = "ring" with nodes = 8.')
    top = parse(Top, {name: document[name] for name in Top.model_fields if name in document}, "", folder)
    tables: dict[str, Any] = {name: parse(PLAIN[name], document.get(name, {}), name, folder) for name in PLAIN}
    for name, section in OPTIONAL.items():
        tables[name] = parse(section, document[name], name, folder) if name in document else None
    defaults = {"objective": {"kind": "zero"}, "dynamics": {}, "partition": {}, "init": None}
    for name in KINDS:
        table = document.get(name, defaults.get(name))
        if name == "dynamics" and tables["posterior"] and isinstance(table, Mapping):
            table = {"kind": default_sampler(tables), **table}
        tables[name] = None if table is None else _parse_kind(name, table, folder)
    if tables["posterior"]:
        tables |= implied_tables(tables["posterior"], tables)
    return Config(**dict(top), **tables, chooses_steps="posterior" in document and "steps" not in document)


def _parse_kind(name: str, table: Any, folder: Path) -> Section:
    if isinstance(table, Section):
        return table
    kinds, default = KINDS[name].sections, KINDS[name].default
    if not isinstance(table, Mapping) or ("kind" not in table and default is None):
        example = table if isinstance(table, str) else next(iter(kinds))
        raise InputError(f'[{name}] must be a table with a kind, such as kind = "{example}". {nearest("", kinds)}')
    keys = dict(table)
    kind = keys.pop("kind", default)
    if isinstance(kind, type) and issubclass(kind, Rule):
        return parse(kind, keys, name, folder)
    if not isinstance(kind, str) or kind not in kinds:
        raise InputError(f"{name}.kind: {kind!r} is unknown. {nearest(str(kind), kinds)}")
    section = SCHEMES.get(str(keys.get("scheme")), kinds[kind]) if kind == "overdamped" else kinds[kind]
    return parse(section, keys, name, folder)


def parse[AnySection: Section](section: type[AnySection], table: Any, name: str, folder: Path) -> AnySection:
    """Validate one table, or say in one line what is wrong with it."""
    if isinstance(table, section):
        return table
    if not isinstance(table, Mapping):
        raise InputError(f"{name} must be a table of keys: write [{name}] on a line above them.")
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in table.items()}
    try:
        parsed = section.model_validate(plain, context={"folder": folder})
    except ValidationError as error:
        raise InputError(_describe(error, section, name)) from None
    for word, value in parsed:
        if isinstance(value, int) and abs(value) >= 2**63:  # TOML and compiled code both have 64-bit integers.
            raise InputError(f"{'.'.join(filter(None, [name, word]))} is too large. It must be less than 2**63.")
    return parsed


def _describe(error: ValidationError, section: type[Section], name: str) -> str:
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    first, which = problems[0], getattr(section, "kind", name)
    if first["type"] == "extra_forbidden":
        *tables, word = map(str, first["loc"])
        keys = (Schedule if tables and tables[0].endswith("_schedule") else section).model_fields
        hint = nearest(word, [*keys, "kind"] if name in KINDS else keys)
        if not hint.startswith("Did"):
            hint = f"{_where_it_belongs(word, name)} {hint}".strip()
        return f"Unknown key {'.'.join([name, *tables, word])} for {which}. {hint}"
    path = ".".join(filter(None, [name, *map(str, first["loc"][:1])]))
    if first["type"] == "missing" and len(first["loc"]) == 1:
        return f"{path} is missing, and {which} needs it: {section.model_fields[str(first['loc'][0])].description}"
    if first["type"] == "value_error":
        return f"{path}: {first['msg'].removeprefix('Value error, ').rstrip('.')}."
    wanted = dict.fromkeys(
        p["msg"].removeprefix("Input should be ") for p in problems if p["loc"][:1] == first["loc"][:1]
    )
    verb = " should be" if first["msg"].startswith("Input should be") else ":"
    return f"{path}{verb} {', or '.join(wanted)}, but it is {str(first['input'])[:60]!r}."


def _where_it_belongs(word: str, elsewhere_than: str = "") -> str:
    """Where a key that is spelt right, but misplaced, belongs."""
    if word in Top.model_fields:
        return "It belongs above the first table."
    tables = [name for name, section in (PLAIN | OPTIONAL).items() if word in section.model_fields]
    tables += [name for name, kinds in KINDS.items() if any(word in s.model_fields for s in kinds.sections.values())]
    return "" if elsewhere_than in tables or not tables else f"It belongs in [{tables[0]}]."
