"""What `run` and `predict` print about a sampler."""

from collections.abc import Iterator, Mapping
from typing import Any


def sampling_rows(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    accounting = summary.get("accounting", {})
    if "measured_gap" in accounting:
        yield "generator gap", _gap(accounting)
    if "posterior" in summary:
        yield from _posterior_rows(summary["posterior"])


def _gap(accounting: Mapping[str, Any]) -> str:
    if accounting["measured_gap"] is None:
        return f"none: {accounting['measured_gap_reason']}"
    (low, high), label = accounting["measured_gap_interval"], accounting.get("measured_gap_label")
    text = f"{accounting['measured_gap']:.3g} per unit of time, measured (95%: {low:.3g} to {high:.3g})"
    return f"{text}; {label}" if label else text


def _posterior_rows(posterior: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if curve := posterior["distance"]:
        kl = "infinite" if curve["kl"][-1] is None else f"{curve['kl'][-1]:.3g}"
        label = "exact" if posterior["exact"] else "an estimate"
        yield "to the posterior", f"W2 {curve['w2'][-1]:.3g}, KL {kl} for the farthest particle ({label})"
    if "ess" in posterior:
        rate = posterior["ess_per_message"]
        per_message = "" if rate is None else f", or {rate:.3g} per edge message"
        yield "effective sample size", f"{posterior['ess']:,.0f}{per_message}; warm-up {posterior['warmup']:,} steps"
