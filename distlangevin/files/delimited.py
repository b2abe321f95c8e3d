"""Delimited text as people save it: what edge lists, tables and matrices have in common."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.opening import parsing

BLANKS = " "  # as a separator: any run of spaces and tabs
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "inf", "+inf", "-inf", "infinity"}

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_REMARK_AFTER_NUMBERS = re.compile(r"^([\d \t.,;eE+-]*\d[ \t]+)#[ \t].*", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_ROWS = 200


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Text that is neither a number nor a mark for a missing one."""
    return not is_number(cell) and cell.lower() not in MISSING


@dataclass(frozen=True)
class Sheet:
    """Rows of equal width. Columns are parsed when asked for, so unused ones may hold anything."""

    path: Path
    lines: list[str]
    line_numbers: Sequence[int]
    separator: str
    notes: tuple[str, ...] = ()
    header: list[str] | None = None

    def row(self, index: int) -> list[str]:
        return _split(self.lines[index], self.separator)

    @property
    def names(self) -> list[str]:
        cells = self.header or [""] * len(self.row(0))
        return [cell or f"column {index}" for index, cell in enumerate(cells)]

    def below_header(self) -> "Sheet":
        if len(self.lines) == 1:
            raise InputError(f"{self.path} has a header and no rows. Add the data.")
        return replace(self, lines=self.lines[1:], line_numbers=self.line_numbers[1:], header=self.row(0))

    def place(self, row: int, column: int) -> str:
        name = f" ({self.header[column]!r})" if self.header else ""
        return f"{self.path}, line {self.line_numbers[row]}, column {column}{name}"

    def text(self, columns: Sequence[int]) -> list[str]:
        """The cells of these columns, row by row."""
        return list(map(str.strip, self.parse(object, columns).ravel().tolist()))

    def numbers(
        self, columns: Sequence[int], fix: str, decimal: str | None = None, decimal_key: str | None = None
    ) -> Floats:
        """These columns as finite numbers. `fix` ends the message about a cell that is none."""
        if decimal != ",":
            try:
                values = self.parse(np.float64, columns)
                if np.isfinite(values).all():
                    return values
            except ValueError:
                pass  # decimal commas, or a bad cell that the slower pass below will name

        def refuse(index: int, problem: str) -> InputError:
            row, column = divmod(index, len(columns))
            found = repr(cells[index][:40]) if cells[index] else "an empty cell"
            return InputError(f"{self.place(row, columns[column])}: {found} {problem}")

        cells = self.text(columns)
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

    def parse(self, dtype: Any, columns: Sequence[int] | None = None) -> NDArray[Any]:
        # NumPy's parser rounds correctly, and spares a small run the import of pandas.
        delimiter = None if self.separator == BLANKS else self.separator
        return np.loadtxt(
            self.lines, dtype, comments=None, delimiter=delimiter, usecols=columns, ndmin=2, quotechar='"'
        )


def content_lines(text: str, skip_rows: int = 0) -> tuple[list[str], list[int], list[int]]:
    """The lines that hold cells, their numbers, and the numbers of the comment lines."""
    if "# " in text:
        text = _REMARK_AFTER_NUMBERS.sub(r"\1", text)
    lines, numbers, comments = [], [], []
    for number, line in enumerate(text.split("\n")[skip_rows:], skip_rows + 1):
        if not line.strip(' \t,;"\x1a\xa0'):
            continue
        if line.lstrip(" \t").startswith(("#", "%")) and not _SPREADSHEET_ERROR.match(line):
            comments.append(number)
        else:
            lines.append(line)
            numbers.append(number)
    return lines, numbers, comments


def read_sheet(
    path: Path, text: str, *, skip_rows: int = 0, separator: str | None = None, skip_key: str | None = None
) -> Sheet:
    """Find the rows in a file's text. `skip_key` is the config key that skips a preamble, if there is one."""
    lines, numbers, comments = content_lines(text, skip_rows)
    if not lines:
        after = f" after the {skip_rows} lines that {skip_key} skips" if skip_rows else ""
        raise InputError(f"{path} has no data{after}. Check that it is the right file.")
    with parsing(path, "delimited text", "Check its quotes and separators."):
        separator = separator or _find_separator(_sample(lines))
        lines = _tidy(lines, separator)
        widths = Counter(len(_split(line, separator)) for line in reversed(_sample(lines)))
        width = widths.most_common(1)[0][0]
        titles = 0
        while width > 1 and titles < len(lines) - 1 and _is_title(lines[titles], lines[-1], separator):
            titles += 1
        notes = [f"{path.name}: skipped the title {lines[0][:60]!r}, to line {numbers[titles - 1]}."] if titles else []
        if among_rows := [number for number in comments if numbers[0] < number]:
            notes.append(f"{path.name}: skipped {len(among_rows)} comment line(s), from line {among_rows[0]}.")
        sheet = Sheet(path, lines[titles:], numbers[titles:], separator, tuple(notes))
        _check_widths(sheet, width, skip_key)
    return sheet


def has_header(sheet: Sheet, fix: str) -> bool:
    """Whether the first row names columns of numbers. `fix` ends the message when that is unclear."""
    first, second = sheet.row(0), sheet.row(min(1, len(sheet.lines) - 1))
    above_numbers = [top for top, below in zip(first, second, strict=True) if not is_word(below)]
    if not above_numbers:
        return True
    words, numbers = any(map(is_word, above_numbers)), [cell for cell in first if is_number(cell)]
    counts_columns = len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]
    if counts_columns or (words and any(map(is_number, above_numbers))):
        raise InputError(
            f"{sheet.path}, line {sheet.line_numbers[0]}: {sheet.lines[0][:60]!r} may be a header or data. {fix}"
        )
    return words


def _sample(lines: list[str]) -> list[str]:
    return lines[:10] + lines[10 :: 1 + len(lines) // _SAMPLE_ROWS]


def _split(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        line = " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _find_separator(sample: list[str]) -> str:
    sample = [_QUOTED.sub("text", line).strip(" ") for line in sample]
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


def _tidy(lines: list[str], separator: str) -> list[str]:
    """Remove the blanks that would hide an opening quote, and the empty columns at the right."""
    if separator == BLANKS:  # NumPy takes a blank at the end of a line with quotes for an empty cell
        return [line.rstrip() for line in lines]
    padded_quote = re.compile(f'("[^"]*")|(?:^|(?<={re.escape(separator)})) +(?=")')
    lines = [padded_quote.sub(r"\1", line) if ' "' in line else line for line in lines]
    padding = separator + " "
    if not lines[-1].rstrip(" ").endswith(separator):
        return lines
    empties = [line.count(separator, len(line.rstrip(padding))) for line in lines]
    # A column that the first row uses stays, so that its missing values are reported.
    unnamed = len(_split(lines[-1], separator)) - len(_split(lines[0].rstrip(padding), separator))
    spare = max(0, min(unnamed, *(empties[1:] or empties)))
    return [line.rstrip(padding) + separator * (count - spare) for line, count in zip(lines, empties, strict=True)]


def _is_title(line: str, last_line: str, separator: str) -> bool:
    """A title fills only its first cell, with text. If padded to full width, it must stand above numbers."""
    first, *rest = _split(line, separator) or [""]
    if separator == BLANKS or any(rest) or not is_word(first) or any(map(is_number, first.split()[:1])):
        return False
    return not rest or " " in first or first == "sep=" or is_number(_split(last_line, separator)[0])


def _check_widths(sheet: Sheet, width: int, skip_key: str | None) -> None:
    try:
        if sheet.parse("U1").shape == (len(sheet.lines), width):
            return
    except ValueError:
        pass  # named below by its line in the file, which NumPy does not know
    for number, line in zip(sheet.line_numbers, sheet.lines, strict=True):
        if line.count('"') % 2:
            raise InputError(f"{sheet.path}, line {number}: a quote is not closed. Keep each row on one line.")
    odd = [row for row in range(len(sheet.lines)) if len(sheet.row(row)) != width]
    if not odd:
        raise InputError(f"{sheet.path} has quotes inside cells. Quote whole cells only.")
    fix = "Correct the line, or start it with # to skip it."
    if skip_key and 2 * len(odd) > odd[-1]:  # the odd rows crowd at the top
        fix = f"To skip a preamble, set {skip_key} = {sheet.line_numbers[odd[-1]]}."
    raise InputError(
        f"{sheet.path}, line {sheet.line_numbers[odd[0]]}: {sheet.lines[odd[0]][:60]!r} has "
        f"{len(sheet.row(odd[0]))} field(s), where most rows have {width}. {fix}"
    )
