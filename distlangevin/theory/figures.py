"""Figures as they are reported: rounded, and with a remark where they are missing or inexact."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Figure(NamedTuple):
    value: Any
    remark: str | None = None  # why there is no value, or how to read it

    @classmethod
    def failed(cls, error: Exception) -> Figure:
        """No value, with the error's message for the reason."""
        return cls(None, str(error).rstrip("."))


def entries(figures: Mapping[str, Figure]) -> dict[str, Any]:
    """Each value under its name, with `NAME_reason` beside a null and `NAME_label` beside any other."""
    flat = {}
    for name, (value, remark) in figures.items():
        flat[name] = value
        if remark:
            flat[f"{name}_{'reason' if value is None else 'label'}"] = remark
    return flat


def significant(value: float, digits: int) -> float:
    """The value, rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")
