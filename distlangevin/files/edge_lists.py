"""Edge lists: a row for each edge, with two node names and perhaps a weight."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.columns import find_column
from distlangevin.files.delimited import Sheet, content_lines, is_number, is_word, read_sheet
from distlangevin.files.edges import IGNORE_WEIGHTS, Edges, Weight
from distlangevin.files.graph_objects import networkx_edges
from distlangevin.files.opening import parsing, read_text

# Spreadsheets would run a name that starts so. It is written behind an apostrophe, which reading removes.
FORMULA = re.compile(r"(?!-\d+$)'*[=+\-@]")

_END_NAMES = (("source", "target"), ("from", "to"), ("u", "v"), ("src", "dst"), ("node1", "node2"))
_INTEGER = re.compile(r"[+-]?\d{1,30}(\.0*)?|\d\.\d+e\+\d\d")  # the second is numpy.savetxt's spelling
_ATTRIBUTES = re.compile(r"\S+ \S+ \{.*\}\s*")  # networkx.write_edgelist's rows
_EARLIEST_TIMESTAMP = 1e7  # below both 19700101 and the Unix seconds of any real data


def read_edge_list(path: Path, header: bool | None, weight: Weight) -> Edges:
    text = read_text(path)
    if text.rstrip().endswith("}") and all(map(_ATTRIBUTES.fullmatch, lines := content_lines(text)[0])):
        return _with_attributes(path, lines, weight)
    sheet = read_sheet(path, text)
    first = sheet.row(0)
    if len(first) < 2:
        raise InputError(
            f"{path}, line {sheet.line_numbers[0]}: an edge needs two node names, with a blank, comma, "
            "semicolon or tab between them. If this is no edge list, set graph.format."
        )
    named_ends = None if header is False else _named_ends(first)
    ends = named_ends or ([1, 2] if len(first) > 2 and not first[0] else [0, 1])  # past pandas' index
    others = [column for column in range(len(first)) if column not in ends and (column or first[0])]
    cells = sheet.text(ends)
    notes = list(sheet.notes)
    if header is None:
        header = bool(named_ends) or _is_text_above_numbers(sheet, cells)
        if not header and len(cells) > 2 and all(is_word(name) and cells.count(name) == 1 for name in cells[:2]):
            notes.append(f"{path.name}: took {cells[:2]} for an edge. If it is a header, set graph.header = true.")
    if header:
        sheet, titles, cells = sheet.below_header(), cells[:2], cells[2:]
        _check_header(sheet, titles, cells)
    if "" in cells:
        row, end = divmod(cells.index(""), 2)
        raise InputError(f"{sheet.place(row, ends[end])}: the node name is empty. Fill it in, or remove the row.")
    if "'" in text:
        cells = [cell[1:] if cell[0] == "'" and FORMULA.match(cell) else cell for cell in cells]

    order, names = order_nodes(path, dict.fromkeys(cells))
    index = {name: position for position, name in enumerate(order)}
    pairs = np.fromiter(map(index.__getitem__, cells), np.int64, len(cells)).reshape(-1, 2)
    weights, remarks = _weights(sheet, others, weight)
    return Edges(names, pairs[:, 0], pairs[:, 1], weights, (*notes, *remarks, *_lookalikes(names)))


def order_nodes(source: object, spellings: Collection[str]) -> tuple[list[str], list[int] | list[str]]:
    """Node names in particle order, as spelled and as values: integers, where that loses nothing."""
    if not all(map(_INTEGER.fullmatch, spellings)):
        return (order := sorted(spellings)), order
    by_value: dict[int | Decimal, str] = {}
    for name in spellings:
        other = by_value.setdefault(int(name) if name.isdecimal() else Decimal(name), name)
        if other != name:
            raise InputError(f"{source}: {other!r} and {name!r} may be one node or two. Rename one of them.")
    values = sorted(by_value)
    order, integers = [by_value[value] for value in values], list(map(int, values))
    return order, integers if list(map(str, integers)) == order else order


def _lookalikes(names: list[int] | list[str]) -> list[str]:
    """A warning about names that differ only as slips of typing do."""
    seen: dict[str, str] = {}
    for name in names:
        if isinstance(name, str):
            other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(".\0"), name)
            if other != name:
                return [f"{other!r} and {name!r} are two nodes. If they are one, spell them alike."]
    return []


def _named_ends(row: list[str]) -> list[int] | None:
    names = [cell.lower() for cell in row]
    for pair in _END_NAMES:
        if set(pair) <= set(names):
            return [names.index(name) for name in pair]
    return None


def _check_header(sheet: Sheet, titles: list[str], cells: list[str]) -> None:
    if "weight" in map(str.lower, titles):
        raise InputError(f"{sheet.path}: {titles} are not two columns of nodes. Head those source and target.")
    # Joined files repeat their header. One-letter titles are spared, since u and v may well be nodes.
    if len(titles[0]) > 1 and is_word(titles[0]) and titles[0] in cells:
        for row in range(len(sheet.lines)):
            if cells[2 * row : 2 * row + 2] == titles:
                raise InputError(f"{sheet.path}, line {sheet.line_numbers[row]}: the header occurs again. Remove it.")


def _is_text_above_numbers(sheet: Sheet, cells: list[str]) -> bool:
    if len(sheet.lines) == 1 or not all(map(is_word, cells[:2])):
        return False
    extra = zip(sheet.row(0)[2:], sheet.row(1)[2:], strict=True)
    return all(map(is_number, cells[2:])) or any(is_word(top) and is_number(below) for top, below in extra)


def _weights(sheet: Sheet, others: list[int], weight: Weight) -> tuple[Floats | None, list[str]]:
    """The weights among the columns that name no node, and what the user should know of that choice."""

    def read(column: int) -> Floats:
        return sheet.numbers([column], f"Correct it, or {IGNORE_WEIGHTS}.")[:, 0]

    path, names = sheet.path, sheet.names
    if weight is False or (weight is None and not others):
        return None, []
    if weight is not None and weight is not True:
        column = find_column(path, names, weight, "graph.weight")
        if column not in others:
            raise InputError(f"graph.weight: {names[column]!r} of {path} holds nodes. Choose another column.")
        return read(column), []
    if not others:
        raise InputError(f"graph.weight is true, but {path} has only two columns. Remove the key.")
    usual = [column for column in others if names[column].lower() in ("weight", "weights", "w")]
    if usual or weight:
        return read((usual or others)[0]), []
    if sheet.header or all(map(is_word, sheet.text(others))):
        unused = ", ".join(repr(names[column]) for column in others)
        return None, [f"{path.name}: ignored {unused}. To take weights from a column, name it in graph.weight."]
    settle = f"Set graph.weight = true if the third column holds weights, or {IGNORE_WEIGHTS}."
    if len(others) > 1:
        raise InputError(f"{path} has {len(names)} columns and no header. {settle}")
    values = read(others[0])
    if values.min() >= _EARLIEST_TIMESTAMP:
        raise InputError(f"{sheet.place(0, others[0])}: {values[0]:.0f} looks like a timestamp. {settle}")
    return values, [f"{path.name}: took the third column for weights. If it is not, set graph.weight = false."]


def _with_attributes(path: Path, lines: list[str], weight: Weight) -> Edges:
    import networkx

    # NumPy's scalars are written as np.float64(0.5), which networkx does not read back.
    lines = [re.sub(r"np\.\w+\(([^()]*)\)", r"\1", line) for line in lines]
    with parsing(path, "a networkx edge list", "Write it with write_weighted_edgelist."):
        graph = networkx.parse_edgelist(lines, comments=None, create_using=networkx.MultiDiGraph)
    order, names = order_nodes(path, list(graph))
    ordered = networkx.MultiDiGraph()
    ordered.add_nodes_from(order)
    ordered.add_edges_from(graph.edges(data=True))
    return replace(networkx_edges(path, ordered, weight), names=names, directed=None)
