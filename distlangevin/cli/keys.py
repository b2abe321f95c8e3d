"""Print the config keys, with their defaults and meanings."""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DONE, is_root_process
from distlangevin.errors import InputError, nearest

INTRODUCTION = """# Config reference

`distlangevin keys [TABLE]` prints this page, or one table of it, from the keys' own declarations.

A config is a TOML file, or from Python a dict of the same shape. Only `[graph]` is required; with no
`[objective]`, particles just average. Paths are relative to the config's file. `--set table.key=VALUE` takes
TOML values and bare words, and looks for a file in the current folder first. When it changes a table's `kind`,
the keys that only the old kind had are dropped."""


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="such as graph or dynamics (default: all)")


def reference() -> dict[str, str]:
    from distlangevin.config.reference import kinds_reference, table_reference
    from distlangevin.config.schema import KINDS, OPTIONAL, PLAIN, Top
    from distlangevin.dynamics.schedule import Schedule
    from distlangevin.section import Section
    from distlangevin.studies.comparison.section import CompareSection
    from distlangevin.studies.sweep_section import SweepSection

    pages = {"top": f"{INTRODUCTION}\n\n{table_reference('Top level', Top)}"}
    pages |= {name: kinds_reference(name, kinds.sections, kinds.default) for name, kinds in KINDS.items()}
    pages["dynamics"] += "\n\n" + table_reference("[dynamics.step_schedule], [dynamics.sigma_schedule]", Schedule)
    plain: dict[str, type[Section]] = PLAIN | OPTIONAL | {"sweep": SweepSection, "compare": CompareSection}
    return pages | {name: table_reference(f"[{name}]", table) for name, table in plain.items()}


def main(arguments: Namespace) -> int:
    pages = reference()
    if arguments.table not in (None, *pages):
        raise InputError(f"There is no table {arguments.table!r}. {nearest(arguments.table, pages)}")
    if is_root_process():
        print(pages[arguments.table] if arguments.table else "\n\n".join(pages.values()))
    return DONE
