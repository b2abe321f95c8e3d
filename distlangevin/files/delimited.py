"""Delimited text, for edge lists, tables and matrices. This finds the rows and the header, and pandas the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.errors import InputError

Columns = list[NDArray[Any]]

BLANKS = " "  # as a separator: any run of spaces and tabs
MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "inf", "+inf", "-inf", "infinity"}

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"[ \t]*(%|#(?!N/A|[A-Z/0]+[!?]))")  # a spreadsheet's errors, such as #DIV/0!, are cells
_REMARK_AFTER_NUMBERS = re.compile(r"^([\d \t.,;eE+-]*\d[ \t]+)#[ \t].*", re.MULTILINE)
_SAMPLE_ROWS = 200


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Text that is neither a number nor a mark for a missing one."""
    return not is_number(cell) and cell.lower() not in MISSING


def is_count(cells: Sequence[str]) -> bool:
    """Whether the cells count from 0 or 1, as the labels that pandas and R give to rows and columns do."""
    return any(all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1))


@dataclass(frozen=True)
class Sheet:
    """Rows of equal width. Only the columns that are asked for need hold numbers."""

    path: Path
    lines: list[str]
    line_numbers: Sequence[int]
    separator: str
    width: int = 0  # without the empty columns at the right
    padded_width: int = 0  # with them
    header: list[str] | None = None
    commented_header: list[str] | None = None  # the comment above the rows, if it has a name for each column
    skip_key: str | None = None  # the config key that skips a preamble
    notes: list[str] = field(default_factory=list)

    def row(self, index: int) -> list[str]:
        return _split(self.lines[index], self.separator)[: self.width]

    def sample(self) -> list[list[str]]:
        """The first ten rows, and some from all over."""
        return [_split(line, self.separator) for line in _sample(self.lines)]

    @property
    def names(self) -> list[str]:
        return [cell or f"column {index}" for index, cell in enumerate(self.header or [""] * self.width)]

    @property
    def has_row_labels(self) -> bool:
        """pandas and R write them in a first column that has no name."""
        return self.header is not None and not self.header[0] and self.width > 1

    def empty_column_note(self) -> str | None:
        """Without a header, a separator that ends each line cannot be told from a column whose values are missing."""
        if self.header or self.commented_header or len(_split(self.lines[0], self.separator)) == self.width:
            return None
        return (
            f"{self.path.name}: left out column {self.width}, which is empty, and any after it. "
            "That is right if the lines just end in a separator. If values are missing there, fill them in."
        )

    def below_header(self) -> Sheet:
        """The first row as the header, unless there is one already. R's has no cell above the row labels."""
        if self.header:
            return self
        if len(self.lines) == 1:
            raise InputError(f"{self.path} has a header and no rows. Add the data.")
        header = [""] * (self.width - len(self.row(0))) + self.row(0)
        return replace(self, lines=self.lines[1:], line_numbers=self.line_numbers[1:], header=header)

    def place(self, row: int, column: int) -> str:
        name = f" ({self.header[column]!r})" if self.header else ""
        return f"{self.path}, line {self.line_numbers[row]}, column {column}{name}"

    def parse(self, as_text: Sequence[int] = ()) -> Columns:
        """Every column. These are kept as text, and the others are numbers where they can be."""
        import pandas as pd  # only here, as it takes longer to import than a small run takes

        # Before version 3.1, pandas rounds numbers correctly only when it is asked to.
        version = tuple(map(int, pd.__version__.split(".")[:2]))
        exact = {"float_precision": "round_trip"} if version < (3, 1) else {}
        try:
            frame = pd.read_csv(
                io.BytesIO("\n".join(self.lines).encode()),
                sep=r"\s+" if self.separator == BLANKS else self.separator,
                names=range(self.padded_width),
                dtype=dict.fromkeys(as_text, object) or None,
                skipinitialspace=True,
                na_filter=False,
                low_memory=False,
                **exact,
            )
        except ValueError:
            raise self.misfit() from None
        parsed = [series.to_numpy() for _, series in frame.items()]
        # pandas fills a short row with empty cells, and joins the lines that an open quote spans.
        open_ended = np.flatnonzero(parsed[self.width - 1] == "").tolist()
        spilled = any(str(cell).strip() for column in parsed[self.width :] for cell in set(column))
        if len(frame) != len(self.lines) or spilled or any(len(self.row(row)) < self.width for row in open_ended):
            raise self.misfit()
        return parsed

    def numbers(
        self,
        parsed: Columns,
        columns: Sequence[int],
        fix: str,
        decimal: str | None = None,
        decimal_key: str | None = None,
    ) -> Floats:
        """These columns of a parsed sheet as finite numbers. `fix` ends the message about a cell that is none."""
        chosen = [parsed[column] for column in columns]
        if decimal != "," and all(cells.dtype.kind in "biuf" for cells in chosen):
            values = np.ascontiguousarray(np.array(chosen, np.float64).T)
            if np.isfinite(values).all():
                return values

        def refuse(index: int, problem: str) -> InputError:
            row, column = divmod(index, len(columns))
            found = repr(cells[index][:40]) if cells[index] else "an empty cell"
            return InputError(f"{self.place(row, columns[column])}: {found} {problem}")

        # What is left has decimal commas, or a bad cell to be named.
        text = self.parse(as_text=columns)
        spelled = [np.where(parsed[i], "1", "0") if parsed[i].dtype == bool else text[i] for i in columns]
        cells = [cell.strip() for cell in np.column_stack(spelled).ravel()]
        values = np.array([float(cell.replace(",", ".")) if is_number(cell) else np.nan for cell in cells])
        if not np.isfinite(values).all():
            raise refuse(int(np.isfinite(values).argmin()), f"is not a finite number. {fix}")
        commas = [index for index, cell in enumerate(cells) if "," in cell]
        points = [index for index, cell in enumerate(cells) if "." in cell]
        plainly = "Save the numbers with one decimal mark and no thousands separators"
        if decimal == "," and points:
            raise refuse(points[0], f'has a point, but {decimal_key} is ",". {plainly}.')
        if commas and (points or decimal == "."):
            raise refuse(commas[0], f"has a comma, where the decimal mark is a point. {plainly}.")
        if commas and decimal is None and all(_THOUSANDS.fullmatch(cells[index]) for index in commas):
            settle = f'Set {decimal_key} = "," for the first, or save' if decimal_key else "Save"
            raise refuse(commas[0], f"may have a decimal comma or a thousands separator. {settle} it with no comma.")
        return values.reshape(-1, len(columns))

    def misfit(self) -> InputError:
        """Why the rows make no table, by the line in the file, which pandas does not know."""
        for number, line in zip(self.line_numbers, self.lines, strict=True):
            if line.count('"') % 2:
                return InputError(f"{self.path}, line {number}: a quote is not closed. Keep each row on one line.")
        widths = [len(_split(line, self.separator)) for line in self.lines]
        usual = _commonest(widths)
        odd = [row for row, width in enumerate(widths) if width != usual]
        if not odd:
            return InputError(f"{self.path} has quotes inside cells, or stray ones at the right. Correct them.")
        fix = "Correct the line, or start it with # to skip it."
        if self.skip_key and 2 * len(odd) > odd[-1]:  # the odd rows crowd at the top
            fix = f"If it is no header, skip the preamble with {self.skip_key} = {self.line_numbers[odd[-1]]}."
        return InputError(
            f"{self.path}, line {self.line_numbers[odd[0]]}: {self.lines[odd[0]][:60]!r} has "
            f"{widths[odd[0]]} field(s), where most rows have {usual}. {fix}"
        )


def read_sheet(
    path: Path, text: str, *, skip_rows: int = 0, separator: str | None = None, skip_key: str | None = None
) -> Sheet:
    """Find the rows in a file's text. The header is known at this point only if it stands above row labels."""
    if "# " in text:
        text = _REMARK_AFTER_NUMBERS.sub(r"\1", text)
    lines, numbers, comments = [], [], {}
    for number, line in enumerate(text.split("\n")[skip_rows:], skip_rows + 1):
        if ("#" in line or "%" in line) and _COMMENT.match(line):
            comments[number] = line
        elif line.strip(' \t,;"\x1a\xa0'):
            lines.append(line)
            numbers.append(number)
    if not lines:
        after = f" after the {skip_rows} lines that {skip_key} skips" if skip_rows else ""
        raise InputError(f"{path} has no data{after}. Check that it is the right file.")
    separator = separator or _find_separator(_sample(lines))
    notes, titles = [], 0
    while titles < len(lines) - 1 and _is_title(lines[titles], lines[-1], separator):
        titles += 1
    if titles:
        notes.append(f"{path.name}: skipped the title {lines[0][:60]!r}, to line {numbers[titles - 1]}.")
    if among_rows := [number for number in comments if numbers[0] < number]:
        notes.append(f"{path.name}: skipped {len(among_rows)} comment line(s), from line {among_rows[0]}.")

    sheet = _with_widths(Sheet(path, lines[titles:], numbers[titles:], separator, skip_key=skip_key, notes=notes))
    return _with_evident_header(sheet, comments.get(numbers[0] - 1, ""))


def _with_widths(sheet: Sheet) -> Sheet:
    rows = sheet.sample()
    widths = [len(row) for row in rows]
    filled = max((column + 1 for row in rows for column, cell in enumerate(row) if cell), default=1)
    return replace(sheet, width=min(filled, _commonest(widths)), padded_width=max(widths))


def _with_evident_header(sheet: Sheet, comment_above: str) -> Sheet:
    """Take off a header that stands above row labels, and keep a comment that may name the columns."""
    top, *rest = sheet.sample()
    # R's header has no cell above the row labels, and that of pandas an empty one.
    counted = len(rest) > 1 and is_count([row[0] for row in rest[:9]])
    named = all(map(is_word, top)) and all(is_word(row[0]) and all(map(is_number, row[1:2])) for row in rest)
    if len(top) == sheet.width - 1 and (counted or named or sheet.lines[0].startswith('"')):
        return sheet.below_header()
    if len(top) < sheet.width or any(top[sheet.width :]):
        raise sheet.misfit()
    if not top[0] and (counted or (len(top) > 2 and is_count(top[1:]) and any(row[0] for row in rest))):
        return sheet.below_header()
    names = _split(comment_above.lstrip("#% "), sheet.separator)
    if is_number(names[0]) or not all(map(is_word, names[1:])):
        return sheet
    if sheet.width < len(names) == len(top):
        raise InputError(
            f"{sheet.path}: the comment above line {sheet.line_numbers[0]} names the column {names[sheet.width]!r}, "
            "which is empty. Fill it in, or remove its name."
        )
    return replace(sheet, commented_header=names) if len(names) == sheet.width else sheet


def _sample(lines: list[str]) -> list[str]:
    return lines[:10] + lines[10 :: 1 + len(lines) // _SAMPLE_ROWS]


def _commonest(widths: list[int]) -> int:
    """A tie goes to the rows further down, as a preamble stands at the top."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _split(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        line = line.replace("\t", " ").strip(" ")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of over 128 kB, so this is no table
        cells = [line]
    return list(map(str.strip, cells)) or [""]


def _find_separator(sample: list[str]) -> str:
    sample = [re.sub(r'"[^"]*"', "text", line).strip(" ") for line in sample]
    for separator in "\t;,|":
        rows = [line for line in sample if separator in line]
        if 2 * len(rows) >= len(sample) and not _only_seems_to_separate(separator, rows, sample[0]):
            return separator
    return BLANKS


def _only_seems_to_separate(separator: str, rows: list[str], top: str) -> bool:
    """Whether commas are decimal marks between blanks, or tabs are just blanks like any other."""
    words = rows[-1].split()
    if separator == ",":
        return len(words) > 1 and all(is_number(word) and word.strip(",") == word for word in words if "," in word)
    if separator != "\t":
        return False
    cells = [cell.split() for row in (top, *rows) for cell in row.split("\t")]
    return (
        any(word.endswith((",", ";")) for word in words)
        or any(len(cell) > 1 and all(map(is_number, cell)) for cell in cells)
        or (all(map(is_number, words)) and all(len(cell) == 1 for cell in cells))
    )


def _is_title(line: str, last_line: str, separator: str) -> bool:
    """A title fills only its first cell, with text. If padded to full width, it must stand above numbers."""
    (first, *rest), last = _split(line, separator), _split(last_line, separator)
    if separator == BLANKS or len(last) == 1 or any(rest) or not is_word(first) or is_number(first.split()[0]):
        return False
    return not rest or " " in first or first == "sep=" or is_number(last[0])
