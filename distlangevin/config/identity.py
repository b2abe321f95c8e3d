"""What tells one problem from another, in a form that stays the same when a version adds keys."""

import hashlib
import io
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from distlangevin.config.portable import Portable, portable
from distlangevin.config.schema import KINDS, Config, Top
from distlangevin.engine.start import Normal
from distlangevin.files.particle_files import PATTERN_KEYS, digest_of, is_pattern, visible_files
from distlangevin.nested import leaves
from distlangevin.section import Section

# These change how long a run goes on and what it costs, but not its path.
FREE_ON_RESUME = "steps", "stop", "checkpoint", "partition", "record.probe"

# The first release wrote these keys into an identity even at their defaults, so they must stay there. Any other key
# is left out at its default, and so can be added without making stored runs look like different problems.
ALWAYS_LISTED = {
    "seed": "seed",
    "steps": "steps",
    "graph": "kind attach bridge component degree dimension normalize probability strength",
    "objective": "kind check concentration dim heterogeneity intercept l2 maximize reduction scale skip_rows split "
    "standardize",
    "dynamics": "kind decay exponent friction lambda2 lambda_max scale scheme sigma step",
    "init": "kind high low mean scale",
    "partition": "kind",
    "record": "clusters diameter energy every gradient_norm states_every",
    "communication": "aggregate burst drop every threshold_decay",
}


class Key(NamedTuple):
    dotted: str
    value: Any
    default: Any


def identity(config: Config, saved: Portable) -> dict[str, str]:
    """Each key that fixes the run's path, with its value, or for a file a digest of its content.

    The particles' own files are not among them. Their owners supply those digests.
    """
    return _tokens(config, saved, FREE_ON_RESUME, lambda pattern: "a file for each particle")


def digest(config: Config, ranks: int) -> str:
    """A digest of all that determines a result, except the seed: every key, input file and the rank count."""
    unseeded = replace(config, seed=0, init=config.init or Normal())
    without = ("checkpoint", "steps") if config.chooses_steps else ("checkpoint",)
    tokens = _tokens(unseeded, portable(unseeded), without, _digest_of_visible_files)
    # Stored sweeps name their runs by this digest, so the text that is hashed must never change.
    keys = sorted((f"run.{dotted}", token) for dotted, token in tokens.items())
    facts = keys, config.stop.limits, config.init is None, ranks
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def unset_keys(config: Config) -> set[str]:
    return {key.dotted for key in _keys(config) if key.value is None}


def _tokens(
    config: Config, saved: Portable, without: tuple[str, ...], of_pattern: Callable[[Path], str]
) -> dict[str, str]:
    def token(dotted: str, value: Any) -> str:
        return of_pattern(value) if dotted in PATTERN_KEYS and is_pattern(value) else _token(value, saved)

    omitted = {key.dotted for key in _keys(config) if _is_default(key) and not _is_always_listed(key.dotted)}
    tables = {name: table for name, table in saved.tables.items() if name not in without}
    return {dotted: token(dotted, value) for dotted, value in leaves(tables) if dotted not in omitted.union(without)}


def _digest_of_visible_files(pattern: Path) -> str:
    """Files that only other hosts can see are known by their name alone."""
    return " ".join(map(digest_of, visible_files(pattern))) or str(pattern)


def _token(value: Any, saved: Portable) -> str:
    if isinstance(value, Path):
        attached = saved.attachments.get(str(value))
        with value.open("rb") if attached is None else io.BytesIO(attached) as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    if isinstance(value, list):
        text = f"[{', '.join(_token(item, saved) for item in value)}]"
        return text if len(text) < 80 else f"list:{hashlib.sha256(text.encode()).hexdigest()}"
    return f"{value:.12g}" if isinstance(value, float) else str(value)  # Solved values may differ in their last bits.


def _is_default(key: Key) -> bool:
    return isinstance(key.value, str | int | float | list | tuple) and bool(key.value == key.default)


def _is_always_listed(dotted: str) -> bool:
    parts = dotted.split(".")
    return parts[-1] in ALWAYS_LISTED.get(parts[0], "").split()


def _keys(config: Config) -> Iterator[Key]:
    for name in (field.name for field in fields(config)):
        value = getattr(config, name)
        if name in Top.model_fields:
            yield Key(name, value, Top.model_fields[name].default)
        elif isinstance(value, Section):
            if name in KINDS:
                yield Key(f"{name}.kind", getattr(value, "kind", None), KINDS[name].default)
            yield from _section_keys(value, name)


def _section_keys(section: Section, prefix: str) -> Iterator[Key]:
    for name, value in section:
        dotted = f"{prefix}.{name}"
        if isinstance(value, Section):
            yield from _section_keys(value, dotted)
        elif isinstance(value, list) and value and isinstance(value[0], Section):
            for number, item in enumerate(value):
                yield from _section_keys(item, f"{dotted}.{number}")
        else:
            yield Key(dotted, value, type(section).model_fields[name].default)
