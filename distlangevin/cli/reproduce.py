"""Reproduce the paper's figures over many seeds, and say which of its claims hold.

The studies are paper-figure-1 to paper-figure-4; descent-ascent, heavy-ball and underdamped-gaussian, on
hypocoercivity; and kernel-search, which chooses b/a. Under mpirun, the ranks share out the seeds.
"""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DONE, add_output, is_root_process, positive


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="one study (default: all)")
    add_output(parser)
    parser.add_argument(
        "--seeds", type=positive, metavar="N", help="runs of each setting (default: 10 to 100, by study)"
    )
    search = parser.add_argument_group("kernel-search")
    search.add_argument(
        "--ratios", type=float, nargs="+", metavar="R", help="the values of b/a to try (default: 0.1 to 30)"
    )
    search.add_argument(
        "--loss-limit",
        type=float,
        metavar="F",
        help="the highest mean final loss to accept, on the unscaled Müller-Brown surface (default: -110)",
    )


def main(arguments: Namespace) -> int:
    from distlangevin.cli.display import show_table
    from distlangevin.cli.sweep_display import RunCounter
    from distlangevin.studies.reproduce.api import VERDICTS, reproduce

    done = reproduce(
        arguments.name,
        arguments.output,
        seeds=arguments.seeds,
        ratios=arguments.ratios,
        loss_limit=arguments.loss_limit,
        overwrite=arguments.overwrite,
        progress=RunCounter().update if is_root_process() else None,
    )
    if is_root_process():
        rows = [
            (name, claim.statement, claim.measured, claim.verdict)
            for name, claims in done.claims.items()
            for claim in claims
        ]
        print()
        show_table(rows, ("study", "claim", "measured [95% interval]", "verdict"))
        if arguments.seeds:
            print("\nVerdicts rest on 95% intervals: with too few seeds, a real difference may not show.")
        print(f"\nFigures and numbers are in {done.folder}, and each verdict's criteria in its {VERDICTS}.")
    return DONE
