"""Print a graph's spectral gaps, the largest stable step, and the messages per step."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from typing import Any

from distlangevin.cli.options import DONE, add_config, is_root_process, positive

# Each key's name in print, and its meaning.
ROWS = {
    "algebraic_connectivity": ("algebraic connectivity", "lambda2: averaging in continuous time"),
    "mixing_gap": ("mixing gap", "1 - SLEM: averaging per round"),
    "generator_gap": ("generator gap", "convergence to the invariant law"),
    "local_curvature": ("local curvature", "relaxation near a minimum"),
    "disagreement_rate": ("disagreement rate", "consensus under the objective"),
    "lambda_max": ("lambda_max", ""),
    "slem": ("SLEM", "of I - L"),
    "push_slem": ("push SLEM", "of the column-stochastic C that push rules use"),
    "spread": ("spread <A>", "lambda_max(A) - lambda_min(A)"),
    "proposition_2_rate": ("Proposition 2", ""),
    "strong_convexity_bound": ("strong convexity", "a lower bound on the generator gap"),
    "largest_stable_step": ("largest stable step", ""),
}
LISTS = {
    "laplacian_eigenvalues": "Lowest eigenvalues of L",
    "generator_eigenvalues": "Generator's eigenvalues nearest 0",
}


def declare(parser: ArgumentParser) -> None:
    add_config(parser, graph_files=True)
    parser.add_argument(
        "--ranks", type=positive, default=1, metavar="P", help="give the cut and messages for P ranks (default: 1)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(arguments: Namespace) -> int:
    from distlangevin.cli.display import number, show_table
    from distlangevin.config.document import parse_settings
    from distlangevin.results.card import counted
    from distlangevin.theory.api import spectrum

    if not is_root_process():
        return DONE
    figures = spectrum(arguments.config, parse_settings(arguments.set), arguments.ranks)
    if arguments.json:
        print(json.dumps(figures, indent=1))
        return DONE
    edges = "" if figures["edges"] is None else f"{figures['edges']:,} edges, "
    if "arcs" in figures:
        edges = f"{figures['arcs']:,} arcs between {figures['edges']:,} pairs, "
    print(
        f"Graph: {figures['nodes']:,} particles, {edges}{figures['weights']} weights.", *figures["notes"], "", sep="\n"
    )
    show_table(_rows(figures))
    print()
    for name, title in LISTS.items():
        if figures[name] is not None:
            print(f"{title}: {', '.join(map(number, figures[name]))}")
    ranks, sent = figures["ranks"], figures["per_step"]
    cut = "" if figures["cut_edges"] is None else f"{figures['cut_edges']:,} edges are cut; "
    names = {"mpi_messages": "MPI messages", "mpi_bytes": "bytes", "edge_messages": "edge messages"}
    if sent:
        step = "a step sends " + ", ".join(f"{number(sent[name])} {word}" for name, word in names.items())
    else:
        step = figures["per_step_reason"]
    print(f"On {counted(ranks, 'rank')}: {cut}{step}.")
    return DONE


def _rows(figures: Mapping[str, Any]) -> Iterator[tuple[str, Any, str]]:
    for name, (title, meaning) in ROWS.items():
        if name not in figures:  # Only a directed graph has a push SLEM, and a quadratic has no local curvature.
            continue
        if figures[name] is None:
            yield title, None, figures.get(f"{name}_reason", figures["reason"])
        else:
            yield title, figures[name], "; ".join(filter(None, [meaning, figures.get(f"{name}_label")]))
