"""What a sweep prints."""

import sys
import time
from collections import Counter

from distlangevin.cli.display import show_table
from distlangevin.studies.grid import describe
from distlangevin.studies.sweeps import Plan, Sweep

LINE_SECONDS = 5.0
MOST_LINES = 40
MOST_FAILURES = 5


def show_plan(plan: Plan) -> None:
    ranks, finished = f"{plan.ranks} rank{'s' * (plan.ranks > 1)}", plan.share - len(plan.to_do)
    skipped = f" Skipping {finished:,} that are finished." * bool(finished)
    print(
        f"Sweep: {len(plan.to_do):,} of {len(plan.grid.runs):,} runs to do, each on {ranks}.{skipped}",
        flush=True,
    )


class RunCounter:
    def __init__(self) -> None:
        self.shown_at = time.monotonic()

    def update(self, place: int, count: int) -> None:
        if time.monotonic() - self.shown_at > LINE_SECONDS:
            print(f"run {place + 1:,} of {count:,}", file=sys.stderr, flush=True)
            self.shown_at = time.monotonic()


def show_sweep(sweep: Sweep) -> None:
    _show_fits(sweep)
    print()
    for row in [row for row in sweep.rows if row["status"] in ("diverged", "refused")][:MOST_FAILURES]:
        print(f"{describe({name: row[name] for name in [*sweep.keys, 'trial']})}: {row['message']}")
    statuses = Counter(row["status"] for row in sweep.rows) + Counter(
        {"still to do": sweep.planned - len(sweep.rows)}
    )
    print(f"Runs: {', '.join(f'{count:,} {status}' for status, count in statuses.items())}.")
    if sweep.interrupted:
        print(f"Interrupted. To go on, run the same command with -o {sweep.folder}, without --overwrite.")
    print(f"Results are in {sweep.folder}", flush=True)


def _show_fits(sweep: Sweep) -> None:
    fits = [fit for fit in sweep.fits if fit["cost"] == sweep.section.cost]
    if not any("exponent" in fit for fit in fits):
        print(f"\nNo fit against lambda2: {fits[0]['reason']}." if fits else "")
        return
    print(f"\nThe cost of meeting [stop], as {sweep.section.cost} ~ lambda2 ^ exponent:")
    lines = [
        (describe(fit["group"]) or "all", fit["points"])
        + (
            (f"{fit['exponent']:.3f}", f"{fit['low']:.3f} to {fit['high']:.3f}")
            if "exponent" in fit
            else (None, fit["reason"])
        )
        for fit in fits[:MOST_LINES]
    ]
    show_table(lines, ("runs", "points", "exponent", "95% interval"))
