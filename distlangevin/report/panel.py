"""A figure of the report, or the reason that it is missing."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDE, HALF = (11.0, 3.1), (5.4, 3.9)  # inches, so that text has one size across the page


@dataclass(frozen=True)
class Panel:
    figure: Figure
    caption: str


class LeftOut(Exception):
    """A figure cannot be drawn. The message says why, as a clause."""
