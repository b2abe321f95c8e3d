"""What a sweep prints."""

import sys
import time
from collections import Counter
from pathlib import Path

from distlangevin.cli.display import show_table
from distlangevin.report.draws import DrawCost, draw_ranking, draw_table
from distlangevin.report.runs import REACHED, Row
from distlangevin.results.card import counted, figure_text
from distlangevin.studies.grid import describe
from distlangevin.studies.pareto import curves_of, error_name
from distlangevin.studies.sweep_result import Sweep
from distlangevin.studies.sweeps import StudyPlan

LINE_SECONDS = 5.0
MOST_LINES = 40
MOST_FAILURES = 5


def show_plan(plan: StudyPlan) -> None:
    ranks, finished = counted(plan.ranks, "rank"), plan.share - len(plan.to_do)
    skipped = f" Skipping {finished:,} that are finished." if finished else ""
    print(f"Sweep: {len(plan.to_do):,} of {len(plan.grid.runs):,} runs to do, each on {ranks}.{skipped}", flush=True)


class RunCounter:
    def __init__(self) -> None:
        self.shown_at = time.monotonic()

    def update(self, place: int, count: int) -> None:
        if time.monotonic() - self.shown_at > LINE_SECONDS:
            print(f"run {place + 1:,} of {count:,}", file=sys.stderr, flush=True)
            self.shown_at = time.monotonic()


def show_sweep(sweep: Sweep) -> None:
    if sweep.cost != sweep.section.cost:
        print(f"One rank sends nothing, so {sweep.cost} stands in for {sweep.section.cost}.")
    if sweep.section.y is not None:
        _show_points(sweep)
    elif sweep.section.figure == "pareto":
        _show_front(sweep)
    elif sweep.section.figure is None and (draws := sweep.draws):
        _show_draws(draws)
    else:
        _show_fits(sweep)
    print()
    for row in [row for row in sweep.rows if row["status"] in ("diverged", "refused")][:MOST_FAILURES]:
        print(f"{sweep.name_of(row)} (trial {row['trial']}): {row['message']}".lstrip())
    statuses = Counter(row["status"] for row in sweep.rows) + Counter({"still to do": sweep.planned - len(sweep.rows)})
    print(f"Runs: {', '.join(f'{count:,} {status}' for status, count in statuses.items())}.")
    show_ending(sweep.interrupted, sweep.figures, sweep.folder)


def show_ending(interrupted: bool, figures: list[Path], folder: Path | None) -> None:
    if interrupted:
        print(f"Interrupted. To go on, run the same command with -o {folder}, without --overwrite.")
    if figures:
        print(f"Figure: {' and '.join(path.name for path in figures)}")
    print(f"Results are in {folder}", flush=True)


def _show_fits(sweep: Sweep) -> None:
    fits = [fit for fit in sweep.fits if fit["cost"] == sweep.cost]
    if not any("exponent" in fit for fit in fits):
        if fits:
            print(f"\nNo fit against lambda2: {fits[0]['reason']}.")
        return
    print(f"\nThe cost of meeting [stop], as {sweep.cost} ~ lambda2 ^ exponent:")
    lines: list[tuple[object, ...]] = []
    for fit in fits[:MOST_LINES]:
        exponent, interval = None, fit.get("reason")
        if "exponent" in fit:
            exponent, interval = f"{fit['exponent']:.3f}", f"{fit['low']:.3f} to {fit['high']:.3f}"
        lines.append((describe(fit["group"]) or "all", fit["points"], exponent, interval))
    show_table(lines, ("runs", "points", "exponent", "95% interval"))
    _show_rest(len(fits), "sweep.json")


def _show_draws(draws: list[DrawCost]) -> None:
    rows = draw_table(draws)
    print("\nThe cost of an independent draw:")
    show_table((map(figure_text, row.values()) for row in rows[:MOST_LINES]), [*rows[0]])
    _show_rest(len(rows), "sweep.csv")
    print("", *draw_ranking(draws), sep="\n")


def _show_points(sweep: Sweep) -> None:
    if not sweep.points:
        return
    keys, column = [name for name in sweep.keys if name in sweep.points[0]], str(sweep.section.y)
    lines = [
        (
            *(point[name] for name in keys),
            point["value"],
            None if point["low"] is None else f"{point['low']:.6g} to {point['high']:.6g}",
            point["caveat"] or "",
        )
        for point in sweep.points[:MOST_LINES]
    ]
    print()
    show_table(lines, (*keys, column if sweep.section.warmup is None else f"average {column}", "95% interval", ""))
    _show_rest(len(sweep.points), "sweep.json")


def _show_front(sweep: Sweep) -> None:
    def error(row: Row) -> str:
        return f"{row[sweep.section.error] - sweep.section.optimum:.3g}"

    curves = curves_of(sweep)
    lines = [
        (
            curve.name,
            curve.row["status"],
            curve.row["step"],
            curve.row[sweep.cost],
            error(curve.row),
            "yes" if curve.on_front else "",
        )
        for curve in sorted(curves, key=lambda curve: (curve.row["status"] not in REACHED, curve.costs[-1]))
    ]
    print()
    show_table(lines[:MOST_LINES], ("run", "status", "steps", sweep.cost, error_name(sweep), "on the front"))
    _show_rest(len(lines), "sweep.csv")


def _show_rest(lines: int, file: str) -> None:
    if lines > MOST_LINES:
        print(f"{lines - MOST_LINES:,} more are in {file}.")
