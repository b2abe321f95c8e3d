"""Power laws for the cost of meeting a tolerance against the spectral gap."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np

from distlangevin.report.runs import REACHED, Row
from distlangevin.studies.sweep_section import Cost

FAMILY = "graph.kind"
REPEATS = "seed", "trial"  # keys that repeat a point, and make no new one
FEWEST_GAPS = 3  # Two points fix a line, and leave nothing to estimate its error from.


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> list[tuple[Row, list[Row]]]:
    """Each combination of the keys' values, in order of first appearance, with its rows."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in keys)].append(row)
    return [(dict(zip(keys, values, strict=True)), members) for values, members in groups.items()]


def method_keys(keys: Sequence[str]) -> list[str]:
    """The swept keys that leave the graph alone."""
    return [name for name in keys if name.partition(".")[0] not in ("graph", *REPEATS)]


def fit_all(rows: list[Row], keys: Sequence[str]) -> list[Row]:
    """For each method: over all its graphs, and over each family of them that has enough members."""
    groups, shared = [], method_keys(keys)
    for group, members in grouped(rows, shared):
        groups.append((group, members))
        families = grouped(members, [*shared, FAMILY]) if FAMILY in keys else []
        if len(families) > 1:
            groups += [(family, runs) for family, runs in families if len(grouped(runs, keys)) >= FEWEST_GAPS]
    return [
        {"group": group, "cost": cost} | _fit(members, keys, cost)
        for group, members in groups
        for cost in get_args(Cost)
    ]


def usable(rows: Iterable[Row], cost: str) -> list[Row]:
    return [row for row in rows if row["status"] in REACHED and (row["lambda2"] or 0) > 0 and row.get(cost)]


def geometric_means(rows: list[Row], keys: Sequence[str], *columns: str) -> np.ndarray:
    """For each point, the columns' geometric means over its trials."""
    points = grouped(rows, [name for name in keys if name not in REPEATS])
    logs = [np.log([[row[name] for name in columns] for row in trials]).mean(axis=0) for _, trials in points]
    return np.exp(np.reshape(logs, (-1, len(columns))))


def _fit(rows: list[Row], keys: Sequence[str], cost: str) -> Row:
    """Trials of a point share its distance from the line, so the interval counts points, not runs."""
    kept = usable(rows, cost)
    x, y = np.log(geometric_means(kept, keys, "lambda2", cost)).T
    counts = {"points": len(x), "left_out": len(rows) - len(kept)}
    if len(np.unique(x.round(6))) < FEWEST_GAPS:
        reached = [row for row in rows if row["status"] in REACHED]
        if not reached:
            return counts | {"reason": "no run met a limit in [stop]"}
        if not any(row.get(cost) for row in reached):
            return counts | {"reason": f"{cost} is 0 in every run"}
        return counts | {"reason": f"fewer than {FEWEST_GAPS} values of lambda2 met the limits in [stop]"}
    from scipy.special import stdtrit

    centred = x - x.mean()
    slope = centred @ y / (centred @ centred)
    intercept = y.mean() - slope * x.mean()
    variance = np.square(y - intercept - slope * x).sum() / (len(x) - 2)
    half_width = stdtrit(len(x) - 2, 0.975) * np.sqrt(variance / (centred @ centred))
    figures = {"exponent": slope, "low": slope - half_width, "high": slope + half_width, "intercept": intercept}
    return {name: float(value) for name, value in figures.items()} | counts
