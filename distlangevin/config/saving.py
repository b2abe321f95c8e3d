"""The files with which a result folder can run its config again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from distlangevin.config.portable import Portable
from distlangevin.errors import InputError
from distlangevin.nested import leaves, map_leaves
from distlangevin.results.folder import CONFIG


def with_copies(config: Portable, folder: Path, replaced: Iterable[str]) -> Portable:
    """The config with a copy attached of each input that the result would replace, such as an earlier state.npy."""
    targets = [folder / name for name in (*replaced, *config.attachments) if (folder / name).exists()]
    attachments = dict(config.attachments)

    def copied_if_replaced(value: Any) -> Any:
        if not isinstance(value, Path) or str(value) in config.attachments:
            return value
        if not value.exists() or not any(map(value.samefile, targets)):
            return value
        name = f"input-{value.name}"
        attachments[name] = value.read_bytes()
        return Path(name)

    tables = map_leaves(copied_if_replaced, config.tables) if targets else config.tables
    return Portable(tables, attachments)


def config_files(config: Portable) -> dict[str, bytes]:
    """By name, with the inputs before the config that refers to them."""
    try:
        return config.attachments | {CONFIG: config.toml().encode()}
    except UnicodeEncodeError:
        unprintable = [
            f"{dotted} = {value!a}" for dotted, value in leaves(config.plain()) if not str(value).isprintable()
        ]
        raise InputError(f"{CONFIG} cannot hold {', '.join(unprintable)}, which is not UTF-8. Rename it.") from None
