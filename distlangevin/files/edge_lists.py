"""Edge lists: a row for each edge, with two node names and perhaps a weight."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.files.columns import find_column
from distlangevin.files.delimited import BLANKS, Columns, Sheet, is_number, is_word, read_sheet
from distlangevin.files.edges import IGNORE_WEIGHTS, Edges, Weight, attribute_weights, ignored_note
from distlangevin.files.graph_objects import adjacency_matrix, matrix_edges
from distlangevin.files.opening import read_text

# Spreadsheets would run a name that starts so. It is written behind an apostrophe, which reading removes.
FORMULA = re.compile(r"(?!-\d+$)'*[=+\-@]")

_END_NAMES = (("source", "target"), ("from", "to"), ("u", "v"), ("src", "dst"), ("node1", "node2"))
_WEIGHT_NAMES = ("weight", "weights", "w")
_INTEGER = re.compile(r"[+-]?\d{1,30}(\.0*)?")
_EXPONENT = re.compile(r"-?\d(\.\d+)?e\+[012]\d")  # R writes 100000 as 1e+05, and NumPy every number so
_EARLIEST_TIMESTAMP = 1e7  # below both 19700101 and the Unix seconds of any real data
# networkx writes tuples as node names with no quotes, and a dictionary of attributes at the end of each row.
_TUPLE = re.compile(r"\((?:[^()\n]|\([^()\n]*\))*\)")
_DICTIONARY = re.compile(r"[ \t,;]\{(.*)\}[ \t]*$", re.MULTILINE)
_ENTRY = re.compile(r"\{[^{}]*\}|'([^']*)': (?:np\.\w+\()?'?([^,'(){}]*)")


def read_edge_list(path: Path, header: bool | None, weight: Weight) -> Edges:
    import pandas as pd  # only here, as it takes longer to import than a small run takes

    text, dictionaries = read_text(path), []
    if text.rstrip().endswith("}"):
        dictionaries, text = [_DICTIONARY.search(line) for line in text.split("\n")], _DICTIONARY.sub("", text)
    if re.search(r"\)[ \t,;]\(", text) and '"' not in text:
        text = _TUPLE.sub(r'"\g<0>"', text)
    sheet = read_sheet(path, text)
    if not _named_ends(sheet.header or sheet.row(0)) and (matrix := adjacency_matrix(sheet, header)) is not None:
        return matrix_edges(path, matrix, weight)
    sheet = _with_header(sheet, False if dictionaries else header, weight)
    # A first column with nothing at its top holds row labels, or is a margin.
    start = 1 if sheet.width > 2 and not (sheet.header or sheet.row(0))[0] else 0
    ends = _named_ends(sheet.header or []) or [start, start + 1]
    if max(ends) >= sheet.width or (dictionaries and sheet.width > 2):
        raise InputError(
            f"{path}, line {sheet.line_numbers[0]}: an edge needs two node names, with a comma, semicolon or tab "
            "between them, or a blank if they hold none. If this is no edge list, set graph.format."
        )
    parsed = sheet.parse(as_text=ends)
    codes, spellings = pd.factorize(np.column_stack([parsed[end] for end in ends]).ravel())
    cells = [_node_name(spelling) for spelling in spellings]
    pairs = codes.reshape(-1, 2)
    if "" in cells:
        row, end = np.argwhere(pairs == cells.index(""))[0]
        raise InputError(f"{sheet.place(row, ends[end])}: the node name is empty. Fill it in, or remove the row.")
    notes = [*sheet.notes, *_check_header(sheet, header, ends, cells, pairs)]

    order, names = order_nodes(path, set(cells))
    index = {name: position for position, name in enumerate(order)}
    tails, heads = np.array([index[cell] for cell in cells])[pairs.T]
    if re.match(r"%\s*bip\b", text):  # KONECT numbers each side of a bipartite graph on its own
        (left, tails), (right, heads) = (np.unique(side, return_inverse=True) for side in (tails, heads))
        names = [f"left {names[node]}" for node in left] + [f"right {names[node]}" for node in right]
        heads += len(left)
    if dictionaries:
        rows = [dictionaries[number - 1] for number in sheet.line_numbers]
        records = [dict(_ENTRY.findall(row[1])) if row else {} for row in rows]
        weights, remarks = attribute_weights(path, records, weight)
    else:
        others = [column for column in range(start, sheet.width) if column not in ends]
        weights, remarks = _weights(sheet, parsed, others, weight)
    return Edges(names, tails, heads, weights, (*notes, *remarks, *_lookalikes(names)))


def _node_name(cell: str) -> str:
    name = cell.strip()
    if name.startswith("'") and FORMULA.match(name):
        return name[1:]
    if "e+" in name and _EXPONENT.fullmatch(name) and Decimal(name) == int(Decimal(name)):
        return str(int(Decimal(name)))
    return name


def order_nodes(source: object, spellings: Collection[str]) -> tuple[list[str], list[int] | list[str]]:
    """Node names in particle order, as spelled and as values: integers, where that loses nothing."""
    if not all(map(_INTEGER.fullmatch, spellings)):
        order = sorted(spellings)
        return order, order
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


def _with_header(sheet: Sheet, header: bool | None, weight: Weight) -> Sheet:
    """Settle whether the first row, or the comment above it, names the columns."""
    first, *rows = sheet.sample()
    if sheet.header:
        # A title with one word too few can look like the header that R writes with no quotes.
        if sheet.separator == BLANKS and not _named_ends(sheet.header) and sheet.lines[0].lstrip()[0] != '"':
            raise InputError(f"{sheet.path}: head the columns source and target, or start the title with #.")
        return sheet
    if header is False:
        return sheet
    if not first[0] and sheet.width > 2:
        if any(row[0] for row in rows):  # row labels
            return sheet.below_header()
        first, rows = first[1:], [row[1:] for row in rows]
    if _named_ends(first) or (rows and _is_text_above_numbers(first, rows)):
        return sheet.below_header()
    comment = [name.lower() for name in sheet.commented_header or ()]
    ends = _named_ends(comment)
    if comment and (isinstance(weight, str) or "weight" in comment or (ends and (header or ends != [0, 1]))):
        return replace(sheet, header=sheet.commented_header)
    return sheet.below_header() if header else sheet


def _is_text_above_numbers(first: list[str], rows: list[list[str]]) -> bool:
    extra = zip(first[2:], rows[0][2:], strict=False)
    numbered = all(is_number(cell) for row in rows for cell in row[:2])
    return all(map(is_word, first[:2])) and (numbered or any(is_word(top) and is_number(below) for top, below in extra))


def _check_header(sheet: Sheet, header: bool | None, ends: list[int], cells: list[str], pairs: Integers) -> list[str]:
    """Refuse a header that cannot be right, and warn of a first edge that may be a header."""
    if sheet.header is None:
        top = [cells[code] for code in pairs[0]]
        if header is None and len(pairs) > 1 and all(map(is_word, top)) and not np.isin(pairs[1:], pairs[0]).any():
            return [f"{sheet.path.name}: took {top} for an edge. If it is a header, set graph.header = true."]
        return []
    titles = [sheet.header[end] for end in ends]
    if "weight" in map(str.lower, titles):
        raise InputError(f"{sheet.path}: {titles} are not two columns of nodes. Head those source and target.")
    # Joined files repeat their header. One-letter titles are spared, since u and v may well be nodes.
    if len(titles[0]) > 1 and is_word(titles[0]) and set(titles) <= set(cells):
        again = np.flatnonzero((pairs == [cells.index(title) for title in titles]).all(axis=1))
        if len(again):
            raise InputError(f"{sheet.path}, line {sheet.line_numbers[again[0]]}: the header occurs again. Remove it.")
    return []


def _weights(sheet: Sheet, parsed: Columns, others: list[int], weight: Weight) -> tuple[Floats | None, tuple[str, ...]]:
    """The weights among the columns that name no node, and what the user should know of that choice."""

    def read(column: int) -> Floats:
        return sheet.numbers(parsed, [column], f"Correct it, or {IGNORE_WEIGHTS}.")[:, 0]

    path, names = sheet.path, sheet.names
    if weight is False or (weight is None and not others):
        return None, ()
    if weight is not None and weight is not True:
        column = find_column(path, names, weight, "graph.weight")
        if column not in others:
            raise InputError(f"graph.weight: {names[column]!r} of {path} holds nodes. Choose another column.")
        return read(column), ()
    if not others:
        raise InputError(f"graph.weight is true, but {path} has only two columns. Remove the key.")
    usual = [column for column in others if names[column].lower() in _WEIGHT_NAMES]
    if usual or weight:
        return read((usual or others)[0]), ()
    is_text = [is_word(str(parsed[column][0])) for column in others]
    if not sheet.header and is_text[0] and sheet.separator == BLANKS and any(map(is_word, sheet.row(0)[:2])):
        raise InputError(
            f"{sheet.place(0, others[0])}: this text may be part of a node name with blanks. Put commas between "
            "the names, or set graph.weight = false if the first two columns are the nodes."
        )
    if sheet.header or (all(is_text) and not any(is_number(str(cell).strip()) for cell in parsed[others[0]])):
        return None, ignored_note(path, [names[column] for column in others])
    settle = f"Set graph.weight = true if the third column holds weights, or {IGNORE_WEIGHTS}."
    if len(others) > 1:
        raise InputError(f"{path} has {len(names)} columns and no header. {settle}")
    values = read(others[0])
    if values.min() >= _EARLIEST_TIMESTAMP:
        raise InputError(f"{sheet.place(0, others[0])}: {values[0]:.0f} looks like a timestamp. {settle}")
    return values, (f"{path.name}: took the third column for weights. If it is not, set graph.weight = false.",)
