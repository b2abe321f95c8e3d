"""How a result shows itself at a prompt and in a notebook."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

Tables = Mapping[str, Any]


def figure_text(value: Any) -> str:
    """A value as a reader wants it: counts with separators, and other numbers to four digits."""
    if value is None:
        return "-"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, int) or 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def counted(count: float, noun: str) -> str:
    ending = "" if count == 1 else "s"
    return f"{figure_text(count)} {noun}{ending}"


def describe(summary: Tables, config: Tables) -> str:
    particles, ranks = counted(summary["graph"]["nodes"], "particle"), counted(summary["ranks"], "rank")
    graph = config["graph"].get("name") or Path(config["graph"].get("path", config["graph"]["kind"])).name
    return f"{config['dynamics']['kind']} on {config['objective']['kind']}, {particles} ({graph}), {ranks}"


def card_line(summary: Tables, config: Tables, folder: Path | None) -> str:
    final = summary.get("final", {})
    parts = [describe(summary, config), summary["status"]]
    shown = "step", "loss", "consensus_error", "mpi_messages"
    parts += [", ".join(f"{name} {figure_text(final[name])}" for name in shown if name in final)]
    if folder:
        parts.append(f"in {folder}")
    return f"<Result: {'; '.join(filter(None, parts))}>"


def card_html(summary: Tables, config: Tables, folder: Path | None) -> str:
    figures = {name: value for name, value in summary.get("final", {}).items() if name != "mean"}
    figures["lambda2"] = summary["graph"].get("lambda2")
    if folder:
        figures["folder"] = folder
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(name)}</th><td>{escape(figure_text(value))}</td></tr>'
        for name, value in figures.items()
    )
    title, message = escape(describe(summary, config)), escape(summary.get("message", ""))
    # The classes keep Jupyter's MathJax off any dollar signs in names.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{title}</strong><br>{message}</p><table>{rows}</table></div>"
    )
