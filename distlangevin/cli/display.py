"""What a run prints."""

import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from distlangevin.cli.accounting_display import cost_table, rate_rows
from distlangevin.cli.sampling_display import sampling_rows
from distlangevin.results.card import counted
from distlangevin.results.result import Result

BAR_WIDTH, TEXT_WIDTH = 20, 100
CLEAR_LINE = "\r\x1b[K"
FINAL_COLUMNS = (
    "suboptimality",
    "distance",
    "loss",
    "loss_at_mean",
    "consensus_error",
    "gradient_norm",
    "diameter",
    "clusters",
    "test_loss",
    "test_accuracy",
    "edge_messages",
    "halo_states",
)
# Without a terminal, these are the least and the most seconds between two lines of progress.
SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 60.0


def number(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _console() -> Console:
    # Under a launcher there is no terminal to measure. Markup is off, so that users' text stays text.
    return Console(width=None if sys.stdout.isatty() else 120, markup=False, highlight=False, emoji=False)


def show_table(rows: Iterable[Iterable[Any]], header: Iterable[str] = ()) -> None:
    table = Table(*header, show_header=bool(header), box=None, pad_edge=False, padding=(0, 3, 0, 0))
    for row in rows:
        table.add_row(*map(number, row))
    console = _console()
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def show_opening(summary: Mapping[str, Any], config: Mapping[str, Any]) -> None:
    graph, rule, ranks = summary["graph"], config["dynamics"], summary["ranks"]
    edges = "" if graph["edges"] is None else f"{graph['edges']:,} edges, "
    print(f"Graph: {graph['nodes']:,} particles, {edges}{graph['weights']} weights, on {counted(ranks, 'rank')}.")
    settings = ", ".join(f"{name} {rule[name]:g}" for name in ("step", "friction", "sigma") if rule.get(name))
    print(f"Dynamics: {rule['kind']} ({settings}) on {config['objective']['kind']}, dim {summary['dim']}.")
    for note in summary["notes"]:
        print(note)
    if summary["steps"]:
        print(f"Resuming at step {summary['steps']:,}.")
    sys.stdout.flush()


class ProgressBar:
    """Redrawn in place on a terminal. A launcher offers none, so there each update is a new line."""

    def __init__(self) -> None:
        self.in_place = sys.stderr.isatty()
        self.first_step: int | None = None
        self.began = time.monotonic()
        self.shown_at, self.shown_share = time.monotonic(), 0.0

    def update(self, step: int, steps: int, row: Mapping[str, Any]) -> None:
        now = time.monotonic()
        if self.first_step is None:
            self.first_step = step
            self.began = self.shown_at = now
            return
        waited, gained = now - self.shown_at, step / steps - self.shown_share
        if self.in_place or waited > LONGEST_PAUSE or (waited > SHORTEST_PAUSE and gained > 1 / BAR_WIDTH):
            left = (steps - step) * (now - self.began) / max(step - self.first_step, 1)
            self._show(step, steps, row, f"  {left:,.0f} s left", "" if self.in_place else "\n")
            self.shown_at, self.shown_share = now, step / steps

    def finish(self, step: int, steps: int, row: Mapping[str, Any]) -> None:
        self._show(step, steps, row, "", "\n")

    def _show(self, step: int, steps: int, row: Mapping[str, Any], tail: str, end: str) -> None:
        share = step / steps if steps else 1.0
        bar = f"[{'#' * int(BAR_WIDTH * share):{BAR_WIDTH}}] {share:4.0%}  step {step:,}"
        loss = f"  loss {row['loss']:.4g}" if row.get("loss") is not None else ""
        start = CLEAR_LINE if self.in_place else ""
        print(start + bar + loss + tail, end=end, file=sys.stderr, flush=True)


def show_verdict(accounting: Mapping[str, Any]) -> None:
    """The cost of each tenfold fall in the error, and what to make of it."""
    if accounting.get("costs"):
        print()
        show_table(*cost_table(accounting))
    if verdict := accounting.get("verdict"):
        print(f"\n{textwrap.fill(verdict, min(_console().width, TEXT_WIDTH), break_on_hyphens=False)}")


def show_closing(result: Result) -> None:
    summary = result.summary
    show_verdict(summary.get("accounting", {}))
    print()
    show_table(_closing_rows(summary))
    if summary["status"] == "diverged":
        print(f"\nerror: {summary['message']}", file=sys.stderr, flush=True)
    else:
        print(f"\n{summary['message']}")
    print(f"Results are in {result.folder}", flush=True)


def _closing_rows(summary: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    final, graph, seconds = summary["final"], summary["graph"], summary["seconds"]
    yield from sampling_rows(summary)
    yield from rate_rows(summary.get("accounting", {}))
    yield "lambda2", f"none: {graph['reason']}" if graph["lambda2"] is None else graph["lambda2"]
    # With a SLEM above 1, I - L does not average, and has no mixing gap. Such weights are meant for Langevin rules.
    if graph["slem"] is not None and graph["slem"] <= 1:
        yield "mixing gap", 1 - graph["slem"]
    yield from ((name, final[name]) for name in FINAL_COLUMNS if name in final)
    for purpose, account in summary["ledger"].items():
        if purpose == "halo" or (purpose == "discovery" and account["messages"]):
            yield f"MPI {purpose}", f"{account['messages']:,} messages, {decimal(account['bytes'])}"
    names = {"compute": "computing", "wait": "waiting", "statistics": "statistics", "setup": "set-up"}
    yield "seconds", ", ".join(f"{seconds[name]:.3f} {word}" for name, word in names.items())
