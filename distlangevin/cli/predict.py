"""Work out a run's expected series and its cost in messages, without running it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from distlangevin.cli.options import DONE, add_config, add_output, is_root_process, positive
from distlangevin.cli.sampling_display import sampling_rows


def declare(parser: ArgumentParser) -> None:
    add_config(parser)
    add_output(parser)
    parser.add_argument(
        "--ranks", type=positive, default=1, metavar="P", help="count messages for P ranks (default: 1)"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        help="the consensus error, and excess loss, to give the cost of (default: stop.consensus_error, or 1e-12)",
    )
    parser.add_argument(
        "--machine", type=Path, metavar="FILE", help="the output of `doctor --json`, to estimate wall time"
    )


def main(arguments: Namespace) -> int:
    from distlangevin.cli.display import show_opening, show_table, show_verdict
    from distlangevin.config.document import parse_settings, read
    from distlangevin.results.folder import new_folder
    from distlangevin.theory.api import predict

    if not is_root_process():
        return DONE
    document = read(arguments.config).changed(parse_settings(arguments.set))
    options = {name: getattr(arguments, name) for name in ("ranks", "tolerance", "machine", "overwrite")}
    folder = arguments.output or new_folder(f"{document.name}-predicted")
    try:
        result = predict(document, folder, **options)
    finally:
        if not arguments.output:
            with suppress(OSError):
                folder.rmdir()  # This succeeds only if a refusal left the folder empty.
    summary = result.summary
    show_opening(summary | {"steps": 0}, result.config)
    show_verdict(summary["accounting"])
    print()
    floor = summary["floor"]
    rows = [(name, summary["final"][name], floor[name]) for name in floor if name != "reason"]
    show_table(rows, ("expected", f"at step {summary['steps']:,}", "floor"))
    print()
    show_table(_rows(summary))
    print(f"\n{summary['message']}\nResults are in {result.folder}")
    return DONE


def _rows(summary: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    from distlangevin.cli.accounting_display import rate_rows

    if reason := summary["floor"].get("reason"):
        yield "floor", f"none: {reason}"
    yield from rate_rows(summary["accounting"])
    yield "whole run", _cost(summary["final"] | {"steps": summary["steps"]})
    if "posterior" in summary:
        yield from sampling_rows(summary)
    else:
        yield from _rows_without_posterior(summary)
    if seconds := summary.get("estimated_seconds"):
        parts = f"{seconds['compute']:.3g} computing, {seconds['wait']:.3g} waiting"
        yield "seconds", f"about {seconds['total']:.3g}: {parts} ({seconds['label']})"


def _rows_without_posterior(summary: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    tolerance = summary["to_tolerance"]["tolerance"]
    yield f"to consensus_error {tolerance:g}", _cost(summary["to_tolerance"])
    if "to_optimum" in summary:
        yield f"to excess loss {tolerance:g}", _cost(summary["to_optimum"])
    if (risk := summary["risk_bound"])["least_energy"] is not None:
        terms = f"{risk['transient_term']:.4g} (transient) + {risk['stationary_term']:.4g} (stationary)"
        yield "risk bound", f"E V - V* <= {terms}, in continuous time"
    distances, names = summary["distances"], {"w2": "W2", "kl": "KL", "chi_squared": "chi-squared"}
    known = ", ".join(f"{word} {distances[name]:.4g}" for name, word in names.items() if distances[name] is not None)
    yield "to the coupled law", "; ".join(filter(None, [known, distances.get("reason"), distances.get("label")]))


def _cost(cost: Mapping[str, Any]) -> str:
    from rich.filesize import decimal

    if cost["steps"] is None:
        return f"none: {cost['reason']}"
    seconds = f", about {cost['seconds']:.3g} s" if "seconds" in cost else ""
    if "network_seconds" in cost:
        seconds += f", {cost['network_seconds']:.3g} s on the network"
    return (
        f"{cost['steps']:,} steps, {cost['mpi_messages']:,} MPI messages, {decimal(cost['mpi_bytes'])}, "
        f"{cost['edge_messages']:,} edge messages{seconds}"
    )
