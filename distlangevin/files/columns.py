"""Finding the columns that a config names."""

from collections.abc import Sequence

from distlangevin.errors import InputError, nearest


def find_column(source: object, names: Sequence[str], wanted: str | int, key: str) -> int:
    """The position of a column given by name, or by index from 0 (from the end if negative)."""
    if isinstance(wanted, str):
        if names.count(wanted) > 1:
            raise InputError(f"{key}: {source} has several columns {wanted!r}. Give an index, from 0.")
        if wanted in names:
            return names.index(wanted)
        if not wanted.removeprefix("-").isdecimal():
            raise InputError(f"{key}: {source} has no column {wanted!r}. {nearest(wanted, names[:100])}")
    if not -len(names) <= int(wanted) < len(names):
        raise InputError(f"{key}: {source} has no column {wanted}. Give an index from 0 to {len(names) - 1}.")
    return int(wanted) % len(names)


def choose_columns(
    source: object, names: Sequence[str], target: str | int | None, features: Sequence[str | int] | None
) -> tuple[int, list[int]]:
    """The positions of the target (by default the last column) and the features (by default the rest)."""
    if len(names) < 2:
        raise InputError(
            f"{source} has {len(names)} column(s), but needs features and a target. "
            "For a text file, check objective.separator."
        )
    chosen = find_column(source, names, -1 if target is None else target, "objective.target")
    if features is None:
        return chosen, [index for index in range(len(names)) if index != chosen]
    columns = [find_column(source, names, feature, "objective.features") for feature in features]
    if chosen in columns:
        raise InputError(
            f"objective.features includes the target, {names[chosen]!r}. Remove it, or set objective.target."
        )
    if not columns or len(set(columns)) < len(columns):
        raise InputError("objective.features must list at least one column, and none twice.")
    return chosen, columns
