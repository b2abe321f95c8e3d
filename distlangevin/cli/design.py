"""Choose a graph's weights or edges for the goal in [design], and write a file that `run` reads."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from distlangevin.cli.options import DONE, add_config, is_root_process


def declare(parser: ArgumentParser) -> None:
    add_config(parser, graph_files=True)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .graphml, .mtx or .csv file, or .json for matchings (default: in a new folder under runs/)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, unless it is an input")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")


def main(arguments: Namespace) -> int:
    if not is_root_process():  # The solver is serial, so other ranks would only repeat its work.
        return DONE
    import tomli_w

    from distlangevin.cli.display import show_table
    from distlangevin.config.document import parse_settings
    from distlangevin.studies.designs import make_design

    changes = parse_settings(arguments.set)
    made = make_design(arguments.config, changes, arguments.output, overwrite=arguments.overwrite, fresh_folder=True)
    summary = made.summary
    if arguments.json:
        print(json.dumps(summary, indent=1))
        return DONE
    placed = ["cut_edges"] if "partition" in made.tables else []
    lines = [(name, summary[name]) for name in ("goal", "nodes", "edges", *placed, "lambda2", "lambda_max", "slem")]
    if "equal_weights" in summary:
        lines += [(summary["measure"], summary["value"]), ("with equal weights", summary["equal_weights"])]
    side = "below" if summary["measure"] == "slem" else "above"
    proof = f"{summary['bound']:.6g}: no design has its {summary['measure']} {side} this"
    margin = f"{max(summary['shortfall'], 0):.2%} of the best gap, at most"
    show_table([*lines, ("bound", proof), ("short by", margin)])
    for note in summary["notes"]:
        print(note)
    print(f"\nTo run the design, put this in place of {' and '.join(f'[{name}]' for name in made.tables)}:\n")
    print(tomli_w.dumps(made.tables), end="")
    return DONE
