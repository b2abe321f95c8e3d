"""The kinds of profile, and reading one from a file or by a shipped name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distlangevin.cluster.direct import Local, Ssh
from distlangevin.cluster.profile import Profile
from distlangevin.cluster.schedulers import Pbs, Slurm
from distlangevin.config.document import read_toml
from distlangevin.config.schema import parse
from distlangevin.errors import InputError, nearest

PROFILES: dict[str, type[Profile]] = {profile.kind: profile for profile in (Local, Ssh, Slurm, Pbs)}

# Building a wheel copies cluster_configs/ into the package. A clone has only the original.
_FOLDERS = Path(__file__).parents[2] / "cluster_configs", Path(__file__).parent / "shipped"
SHIPPED = {path.stem: path for folder in _FOLDERS for path in sorted(folder.glob("*.toml"))}


def read_profile(source: str, changes: Mapping[str, Any] | None = None) -> Profile:
    """`changes` replace the file's keys; "environment.NAME" sets one variable."""
    path = Path(source).expanduser()
    if not path.is_file() and source in SHIPPED:
        path = SHIPPED[source]
    if not path.exists():
        raise InputError(f"{source}: no such file, nor a shipped profile. {nearest(path.stem, SHIPPED)}")
    keys = read_toml(path)
    for name, value in (changes or {}).items():
        table, _, inner = name.partition(".")
        if inner and isinstance(keys.get(table, {}), dict):
            keys[table] = keys.get(table, {}) | {inner: value}
        else:
            keys[name] = value
    kind = keys.pop("kind", "")
    if not isinstance(kind, str) or kind not in PROFILES:
        raise InputError(
            f'{path}: a profile needs a known kind, such as kind = "slurm". {nearest(str(kind), PROFILES)}'
        )
    try:
        return parse(PROFILES[kind], keys, "cluster", path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
