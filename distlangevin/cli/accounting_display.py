"""How `run` and `predict` print a result's accounting."""

from collections.abc import Iterator, Mapping
from math import ceil
from typing import Any

from rich.filesize import decimal

MOST_COST_ROWS = 16
COST_HEADINGS = {
    "step": "step",
    "rounds": "rounds",
    "edge_bytes": "edge bytes",
    "gradients": "gradients",
    "network_seconds": "network seconds",
    "mpi_messages": "MPI messages",
    "mpi_bytes": "MPI bytes",
}


def cost_table(accounting: Mapping[str, Any]) -> tuple[list[list[str]], list[str]]:
    """The rows and the header. A long table is thinned evenly, and keeps its last row."""
    costs = accounting["costs"]
    stride = ceil(len(costs) / MOST_COST_ROWS)
    shown = costs[(len(costs) - 1) % stride :: stride]
    names = [name for name in COST_HEADINGS if name == "step" or costs[-1].get(name)]
    rows = [[f"{row['tolerance']:.0e}", *(_cost_text(name, row[name]) for name in names)] for row in shown]
    return rows, [accounting["costs_error"].replace("_", " "), *(COST_HEADINGS[name] for name in names)]


def _cost_text(name: str, amount: float | None) -> str:
    if amount is None:
        return "-"
    if name.endswith("bytes"):
        return decimal(int(amount))
    return f"{amount:,.0f}" if amount >= 1000 else f"{amount:.4g}"


def rate_rows(accounting: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    forms = {"measured_rate": "{:.4g} per step", "predicted_rate": "{:.4g} per step", "gap_exponent": "{:z.2f}"}
    for name, form in forms.items():
        if name not in accounting:
            continue
        value, reason = accounting[name], accounting.get(f"{name}_reason")
        text = f"none: {reason}" if value is None else form.format(value)
        if interval := accounting.get(f"{name}_interval"):
            low, high = interval
            text += f", between {low:.3g} and {high:.3g}"
        if label := accounting.get(f"{name}_label"):
            text += f" ({label})"
        yield name.replace("_", " "), text
