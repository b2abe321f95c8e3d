"""Write one self-contained HTML report of a run, several runs, a sweep or a comparison."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from distlangevin.cli.options import DONE, is_root_process


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="the folder of a run, a sweep or a comparison"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the report (default: report.html in the first DIR)"
    )
    parser.add_argument(
        "--export", type=Path, metavar="DIR", help="also save figures as PDF and PNG, and tables as CSV and LaTeX"
    )


def main(arguments: Namespace) -> int:
    if is_root_process():
        from distlangevin.report.api import write_report

        print(f"The report is {write_report(arguments.folders, arguments.output, export=arguments.export)}")
        if arguments.export:
            print(f"Its figures and tables are in {arguments.export}")
    return DONE
