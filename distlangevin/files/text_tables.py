"""Tables in text files: delimited, or LIBSVM."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.errors import InputError
from distlangevin.files.columns import choose_columns
from distlangevin.files.delimited import BLANKS, MISSING, Sheet, is_count, is_number, is_word, read_sheet
from distlangevin.files.opening import parsing
from distlangevin.files.table import Column, Table, column_names, number_labels, table_from_pair

_LIBSVM_ROW = re.compile(r"^[ \t]*[+-]?[\d.,]+([eE][+-]?\d+)?[ \t]+(qid|\d+):[\w.+-]+(\s|$)", re.MULTILINE)
_LIBSVM_LINE = re.compile(r"\s*([\d.eE+-]+(\s+(qid|\d+):[\d.eE+-]+)*\s*)?(#.*)?")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": BLANKS}
# Also 12%, $5 and 1 000, which are numbers to correct and not class labels.
_AMOUNT = re.compile(r"[-+−(]?[$€£]?\s?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?[%$€£)]?")  # noqa: RUF001


def is_libsvm(text: str) -> bool:
    return _LIBSVM_ROW.search(text[:100_000]) is not None


def read_libsvm(
    path: Path,
    text: str,
    target: Column | None,
    features: Sequence[Column] | None,
    skip_rows: int,
    training: Table | None,
) -> Table:
    from sklearn.datasets import load_svmlight_file

    lines = text.split("\n")[skip_rows:]
    with parsing(path, "LIBSVM", "Write each row as `label index:value ...`, with rising indices."):
        try:
            matrix, values = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
        except ValueError:  # which names no line
            for number, line in enumerate(lines, skip_rows + 1):
                if not _LIBSVM_LINE.fullmatch(line):
                    raise InputError(
                        f"{path}, line {number}: {line[:60]!r} is not a LIBSVM row, `label index:value ...`. "
                        "Correct it, or skip a preamble with objective.skip_rows."
                    ) from None
            raise
    used, notes = matrix.indices, []
    if training is None:
        indices = range(0 if (used == 0).any() else 1, matrix.shape[1])
        if indices.start == 0:
            notes.append(f"{path.name}: index 0 occurs, so features count from 0.")
    else:
        indices = training.indices or _indices_among(path, used, training.features.shape[1])
        if len(unseen := np.unique(used[(used < indices.start) | (used >= indices.stop)])):
            notes.append(
                f"{path.name}: {len(unseen)} feature(s) that objective.data lacks, such as {unseen[0]}, "
                "count as 0 in the scores."
            )
    names = column_names(path, len(indices), "feature", indices.start)
    matrix.resize((matrix.shape[0], indices.stop))
    table = table_from_pair(path, matrix[:, indices.start :], values, names, "label", target=target, features=features)
    return replace(table, notes=tuple(notes), indices=indices, float_target=False)


def _indices_among(path: Path, used: Integers, columns: int) -> range:
    """How a LIBSVM file counts the columns of training data in another format."""
    fits = [start for start in (0, 1) if ((start <= used) & (used < start + columns)).all()]
    if len(fits) != 1:
        problem = "may count from 0 or from 1 among" if fits else "do not fit"
        raise InputError(
            f"{path}: the indices {problem} the {columns} features of objective.data. Give both in one format."
        )
    return range(fits[0], fits[0] + columns)


def read_delimited(
    path: Path,
    text: str,
    target: Column | None,
    features: Sequence[Column] | None,
    skip_rows: int,
    header: bool | None,
    separator: str | None,
    decimal: str | None,
) -> Table:
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f'objective.separator is {separator!r}. Give one character, "tab" or "space".')
    if decimal not in (None, ".", ","):
        raise InputError(f'objective.decimal is {decimal!r}. Give "." or ",".')
    sheet = read_sheet(path, text, skip_rows=skip_rows, separator=separator, skip_key="objective.skip_rows")
    by_name = any(isinstance(column, str) for column in (target, *(features or ())))
    sheet = _with_header(sheet, header, by_name)
    names, notes = sheet.names, list(sheet.notes)
    if note := sheet.empty_column_note():
        notes.append(note)
    chosen, columns = choose_columns(path, names, target, features)
    if features is None and sheet.has_row_labels and chosen != 0 and len(columns) > 1:
        columns.remove(0)
        notes.append(f"{path.name}: left out the unnamed first column. To use it, list 0 in objective.features.")

    # A target with one number in it is meant as numbers. One with none is read as text, which keeps its spelling.
    labelled = not any(map(_AMOUNT.fullmatch, sheet.row(0)[chosen : chosen + 1]))
    parsed = sheet.parse(as_text=[chosen] if labelled else [])
    cells = [cell.strip() for cell in parsed[chosen]] if labelled else []
    fix = "Correct it, remove the row, or choose other columns with objective.target and objective.features."
    if not labelled or any(map(_AMOUNT.fullmatch, set(cells))):
        # Commas are judged over all the numbers in use, since one column alone may not settle them.
        numbers = sheet.numbers(parsed, [*columns, chosen], fix, decimal, "objective.decimal")
        matrix, values, labels = numbers[:, :-1].copy(), numbers[:, -1].copy(), None
    else:
        for row, cell in enumerate(cells):
            if cell.lower() in MISSING:
                raise InputError(f"{sheet.place(row, chosen)}: the target is missing ({cell!r}). {fix}")
        matrix = sheet.numbers(parsed, columns, fix, decimal, "objective.decimal")
        values, labels = number_labels(cells)
    return Table(matrix, values, [names[column] for column in columns], names[chosen], labels, tuple(notes))


def _with_header(sheet: Sheet, header: bool | None, by_name: bool) -> Sheet:
    """Settle whether the first row, or the comment above it, names the columns."""
    if sheet.header or header is False:
        return sheet
    first, second = sheet.row(0), sheet.row(min(1, len(sheet.lines) - 1))
    above_numbers = [top for top, below in zip(first, second, strict=False) if not is_word(below)]
    words = not above_numbers or any(map(is_word, above_numbers))
    # Between blanks, a remark with the right number of words would pass for names, so it must be asked for.
    if sheet.commented_header and not words and (header or by_name or sheet.separator != BLANKS):
        note = f"{sheet.path.name}: the comment above line {sheet.line_numbers[0]} names the columns."
        return replace(sheet, header=sheet.commented_header, notes=[*sheet.notes, note])
    numbers = [cell for cell in first if is_number(cell)]
    counts_columns = len(numbers) > 2 and numbers[0] == "0" and is_count(numbers)
    if header is None and (counts_columns or (words and any(map(is_number, above_numbers)))):
        raise InputError(
            f"{sheet.path}, line {sheet.line_numbers[0]}: {sheet.lines[0][:60]!r} may be a header or data. "
            "Set objective.header to true or false."
        )
    return sheet.below_header() if header or words else sheet
