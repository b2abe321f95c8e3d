"""What a run prints."""

import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from distlangevin.results.result import Result

BAR_WIDTH = 20
LINE_SECONDS, QUIET_SECONDS = 1.0, 60.0


def number(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}" if isinstance(value, float) else str(value)


def show_table(rows: Iterable[Iterable[Any]], header: Iterable[str] = ()) -> None:
    table = Table(*header, show_header=bool(header), box=None, pad_edge=False, padding=(0, 3, 0, 0))
    for row in rows:
        table.add_row(*map(number, row))
    # Under a launcher there is no terminal to measure. Markup is off, so that users' text stays text.
    console = Console(width=None if sys.stdout.isatty() else 120, markup=False, highlight=False, emoji=False)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def show_opening(summary: Mapping[str, Any], config: Mapping[str, Any]) -> None:
    graph, rule, ranks = summary["graph"], config["dynamics"], summary["ranks"]
    edges = "" if graph["edges"] is None else f"{graph['edges']:,} edges, "
    print(
        f"Graph: {graph['nodes']:,} particles, {edges}{graph['weights']} weights, on {ranks} rank{'s' * (ranks > 1)}."
    )
    settings = ", ".join(f"{name} {rule[name]:g}" for name in ("step", "friction", "sigma") if rule.get(name))
    print(f"Dynamics: {rule['kind']} ({settings}) on {config['objective']['kind']}, dim {summary['dim']}.")
    for note in summary["notes"] + [f"Resuming at step {summary['steps']:,}."] * bool(summary["steps"]):
        print(note)
    sys.stdout.flush()


class ProgressBar:
    """Redrawn in place on a terminal. A launcher offers none, so there each update is a new line."""

    def __init__(self) -> None:
        self.in_place = sys.stderr.isatty()
        self.first: tuple[int, float] | None = None
        self.shown_at, self.shown_share = time.monotonic(), 0.0

    def update(self, step: int, steps: int, row: Mapping[str, Any]) -> None:
        now = time.monotonic()
        if self.first is None:
            self.first, self.shown_at = (step, now), now
            return
        waited, gained = now - self.shown_at, step / steps - self.shown_share
        if self.in_place or waited > QUIET_SECONDS or (waited > LINE_SECONDS and gained > 1 / BAR_WIDTH):
            left = (steps - step) * (now - self.first[1]) / max(step - self.first[0], 1)
            self._show(step, steps, row, f"  {left:,.0f} s left", "" if self.in_place else "\n")
            self.shown_at, self.shown_share = now, step / steps

    def finish(self, step: int, steps: int, row: Mapping[str, Any]) -> None:
        self._show(step, steps, row, "", "\n")

    def _show(self, step: int, steps: int, row: Mapping[str, Any], tail: str, end: str) -> None:
        share = step / steps if steps else 1.0
        bar = f"[{'#' * int(BAR_WIDTH * share):{BAR_WIDTH}}] {share:4.0%}  step {step:,}"
        loss = f"  loss {row['loss']:.4g}" if row.get("loss") is not None else ""
        print("\r\x1b[K" * self.in_place + bar + loss + tail, end=end, file=sys.stderr, flush=True)


def show_closing(result: Result) -> None:
    summary = result.summary
    final, graph, seconds = summary["final"], summary["graph"], summary["seconds"]
    errors = "suboptimality", "distance", "consensus_error", "gradient_norm"
    measures = "loss", "loss_at_mean", *errors, "diameter", "clusters"
    rows = [(name, final[name]) for name in (*measures, "test_loss", "test_accuracy") if name in final]
    unknown = f"none: {graph['reason']}"
    rows += [("lambda2", unknown if graph["lambda2"] is None else graph["lambda2"])]
    # Past 1, I - L is no averaging matrix: the weights are meant to be scaled by the step.
    rows += [("mixing gap", 1 - graph["slem"])] if graph["slem"] is not None and graph["slem"] <= 1 else []
    rows += [(name, final[name]) for name in ("edge_messages", "halo_states") if name in final]
    for purpose, account in summary["ledger"].items():
        if purpose == "halo" or (purpose == "discovery" and account["messages"]):
            rows += [(f"MPI {purpose}", f"{account['messages']:,} messages, {decimal(account['bytes'])}")]
    rows += _accounting_rows(summary.get("accounting", {}))
    names = {"compute": "computing", "wait": "waiting", "statistics": "statistics", "setup": "set-up"}
    rows += [("seconds", ", ".join(f"{seconds[name]:.3f} {word}" for name, word in names.items()))]
    print()
    show_table(rows)
    failed = summary["status"] == "diverged"
    print(f"\n{'error: ' * failed}{summary['message']}", file=sys.stderr if failed else sys.stdout, flush=True)
    print(f"Results are in {result.folder}", flush=True)


def _accounting_rows(accounting: Mapping[str, Any]) -> list[tuple[str, Any]]:
    rows = []
    for name in ("predicted_rate", "measured_rate"):
        if name in accounting:
            rate = accounting[name]
            text = f"none: {accounting.get(f'{name}_reason')}" if rate is None else f"{rate:.4g} per step"
            rows.append((name.replace("_", " "), text))
    if accounting.get("messages_per_decade") is not None:
        cost = f"{accounting['messages_per_decade']:,.0f} MPI messages, {decimal(int(accounting['bytes_per_decade']))}"
        rows.append(("per decade", f"{cost}, {accounting['edge_messages_per_decade']:,.0f} edge messages"))
    return rows
