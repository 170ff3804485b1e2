"""Find a table's header, and the first and last lines of its data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from statistics import mode

from powerpost.io.tables.cells import (
    NOTE_PREFIX,
    collect_present_cells,
    count_words,
    find_outcome_pair,
    is_name,
    is_number,
    is_quantity,
    is_sentence,
    is_value,
    parse_number,
)
from powerpost.io.tables.table import ReadOptions, quote_text
from powerpost.io.tables.text import SPACE, Row, Source

_PREAMBLE_ROWS = 30
_RECENT_YEARS = range(1990, 2040)
_NUMERIC_NAME = re.compile(r"0|[1-9][0-9]{0,3}|(?:19|20)[0-9]{2}\.0")
_UNIT = re.compile(
    r"[(\[].*[)\]]|:?[-–=_]+:?|[%$€£‰]|.*[°²³].*|[^\W\d]+[/^]\w+|[kcmdµμnMG]?(?:[gmslLVWJNK]|Pa|Hz|mol)"
    r"|(?i:pp[mbt]|h|hrs?|min|sec|yrs?|(?:year|day|hour|second|gram|unit)s?|lbs?|oz|ft|in|deg ?[cf]?|usd|eur)"
)
_HEADER_EXPLANATION = "a header or data; write `header = true` or `header = false`"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    lines: range  # of the data
    header_lines: list[str]  # the text of the header and its units, which may recur among the data
    sample: dict[int, list[str]]  # the first and last rows of data, by line
    is_wrapped: bool = False  # whether all cells are one sample, in reading order


class RowShape:
    """The width and numeric columns of a table, inferred from rows too far down to be titles."""

    def __init__(self, rows: list[Row], delimiter: str) -> None:
        rows = [row for row in rows if not is_sentence(row.text)] or rows
        rows = [row for row in rows if len(row.filled) > 1 or is_quantity(row.cells[0])] or rows
        rows = [row for row in rows if any(map(is_quantity, row.cells))] or rows
        self.delimiter = delimiter
        self.body = rows[len(rows) // 2 :]
        self.width = mode(len(row.cells) for row in self.body)
        self.filled_width = mode(len(row.filled) for row in self.body)
        self.pads_commas = 2 * sum(", " in row.text for row in self.body) >= len(self.body)
        columns = zip_longest(*(row.cells[:1000] for row in self.body[:20]), fillvalue="")
        self.numeric = [index for index, cells in enumerate(columns) if any(map(is_quantity, cells))]

    def select_numeric(self, cells: list[str]) -> list[str]:
        """Select the cells that lie in numeric columns."""
        return [cells[index] for index in self.numeric if index < len(cells)]

    def is_prose(self, row: Row) -> bool:
        """Return whether `row` is text that contains the delimiter by accident."""
        if self.delimiter == SPACE:
            return len(row.filled) != self.width and is_name(row.filled[0]) and not is_value(row.text)
        unquoted = re.sub(r'"[^"]*"', "", row.text).rstrip(", ")
        comma_count = unquoted.count(",") if self.delimiter == "," else 0
        return not self.pads_commas and 0 < comma_count == unquoted.count(", ") and is_name(row.filled[0])

    def is_record(self, row: Row) -> bool:
        return not self.is_prose(row) and any(map(is_number, self.select_numeric(row.cells)))

    def is_malformed_record(self, row: Row) -> bool:
        """Return whether `row` is a record with a typo or a gap, as opposed to a title."""
        if self.is_prose(row):
            return len(row.filled) > self.width and is_number(row.filled[-1]) and 0 not in self.numeric
        return bool(cells := self.select_numeric(row.cells)) and not any(map(is_name, cells))

    def is_header(self, row: Row) -> bool:
        names = self.get_names(row)
        cells = self.select_numeric(names)
        if any(map(is_number, cells)) or not any(map(is_name, cells or names)):
            return False
        if self.delimiter == SPACE or self.is_prose(row):
            return len(names) == self.width
        return len(row.filled) > 1 or self.filled_width == 1 or self._omits_row_names(row)

    def is_title(self, row: Row, below: Row) -> bool:
        """Return whether `row` is a title, given that it and the row `below` could both be the header."""
        if below.line > row.last_line + 1 or self.is_prose(row) or len(row.filled) < len(below.filled):
            return True
        if self.delimiter == SPACE and below.text.startswith('"') and not row.text.startswith('"'):
            return True
        return len(row.filled) == 1 and (count_words(row.filled[0]) > 1 or row.filled[0].endswith(":"))

    def is_unit_row(self, row: Row) -> bool:
        """Return whether `row`, directly below the header, holds units, a rule or further names."""
        cells = [cell for cell in self.select_numeric(row.cells) or row.cells if cell]
        if all(map(is_value, cells)) or any(map(is_quantity, cells)) or not self.numeric:
            return bool(cells) and all(re.fullmatch(r":?[-=]{3,}:?", cell) for cell in cells)
        # One word alone may be a mistyped value, unless the row also lacks its first number.
        name_count = len(set(filter(is_name, cells))) + (0 in self.numeric and not row.cells[0])
        return all(map(_UNIT.fullmatch, cells)) or name_count > 1

    def is_note(self, row: Row, *, follows_blank: bool) -> bool:
        """Return whether `row`, among the last, is a note or a part of one."""
        if NOTE_PREFIX.match(row.text):
            return True
        if row.text.count('"') % 2 or not re.search(r"[^\W\d]{2}", row.text) or is_value(row.text):
            return False
        if self.delimiter == SPACE:  # a label with spaces also changes a row's width
            cells = self.select_numeric(row.cells)
            is_set_off = follows_blank or 0 in self.numeric or not is_number(row.filled[-1])
            is_numeric = self.is_record(row) and sum(map(is_name, cells)) <= len(cells) // 2
            return not is_numeric and is_set_off and (follows_blank or len(row.filled) > self.width)
        if self.width == 1:
            is_data = any(other.cells == row.cells and other.line != row.line for other in self.body)
            is_data = is_data or is_quantity(row.text.split()[0])
            return not is_data and (is_sentence(row.text) or (follows_blank and bool(self.numeric)))
        is_set_off = follows_blank or is_sentence(row.text)
        if len(row.filled) == 1:
            return is_name(row.cells[0]) and (len(row.cells) == 1 or (is_set_off and bool(self.numeric)))
        return self.is_prose(row) and (is_sentence(row.text) or (follows_blank and not self.is_record(row)))

    def get_names(self, header: Row) -> list[str]:
        return ["", *header.filled] if self._omits_row_names(header) else header.cells

    def _omits_row_names(self, header: Row) -> bool:
        """Return whether `header` has no cell for a first column of row names, as in R's write.table."""
        labels = [row.cells[0] for row in self.body]
        is_short = len(header.cells) + 1 == self.width == max(len(row.filled) for row in self.body)
        if not is_short or len(set(labels)) < len(labels):
            return False
        if all(row.text.startswith('"') for row in [header, *self.body]):
            return True
        # Decimal commas between commas, and labels with spaces between spaces, also lengthen rows.
        if self.delimiter == "," and not any("." in row.text for row in self.body):
            return False
        if self.delimiter == SPACE and all(map(is_name, labels)):
            return all(is_value(row.cells[1]) for row in self.body if len(row.cells) > 1)
        if len(header.filled) == 1 and count_words(header.filled[0]) > 1:
            return False
        is_ascending = labels == sorted(labels, key=lambda label: (len(label), label))
        return all(map(is_name, labels)) or (is_ascending and all(map(str.isdecimal, labels)))


def find_layout(source: Source, delimiter: str, options: ReadOptions) -> Layout:
    if not (rows := source.parse_head(delimiter)):
        raise options.create_error("the file holds no data; write a table, or one number on each line")
    shape = RowShape(rows, delimiter)
    header, start = (_find_header if shape.numeric else _find_text_header)(rows, shape, options)
    unit_rows = list(takewhile(shape.is_unit_row, rows[start : start + 3])) if header else []
    if not (body := rows[start + len(unit_rows) :]):
        raise options.create_error("the table has a header and no rows; add data below it", rows[-1].line)
    tail = source.parse_tail(delimiter, body[0].line)
    stop = _find_first_note(tail, shape) or source.line_count + 1
    # A header that could be a record, such as `0` or a word above words, is never removed from the data.
    is_distinct = header and any(map(is_name, header.cells)) and (shape.numeric or shape.width > 1)
    repeated = [row.text for row in (header, *unit_rows) if row and is_distinct]
    sample = {row.line: row.cells for row in body + tail if row.line < stop and row.text not in repeated}
    # numpy.savetxt and gnuplot write the header as a comment.
    names = shape.get_names(header) if header else source.parse_comment(body[0].line - 1, delimiter)
    if not header and (options.header is False or len(names) != shape.width):
        names = [""] * shape.width
    if not (header and len(names) > 1):
        # The shape follows the later lines, so longer lines of numbers above them may have passed for titles.
        above = list(takewhile(lambda row: all(map(is_value, row.filled)), reversed(rows[:start])))[::-1]
        wrapped = above + [row for row in body if row.line < stop]
        if _is_wrapped_sample(wrapped, delimiter, options):
            titles = [row.text.strip(f' "{delimiter}') for row in rows[: start - len(above)]]
            return Layout(delimiter, titles[-1:] or [""], range(wrapped[0].line, stop), [], {}, True)
    first_line = [header, *unit_rows][-1].last_line + 1 if header else body[0].line
    return Layout(delimiter, names, range(first_line, stop), repeated, sample)


def _find_header(rows: list[Row], shape: RowShape, options: ReadOptions) -> tuple[Row | None, int]:
    """Return the header of a table with numbers, if any, and the index of the row that starts its body."""
    start = next((index for index, row in enumerate(rows) if shape.is_record(row)), len(rows))
    candidates = [row for row in rows[:start] if shape.is_header(row)]
    # The highest candidate wins, so that a mistyped first value is reported.
    headers = [row for row, below in pairwise(candidates) if not shape.is_title(row, below)] + candidates[-1:]
    preamble = [] if headers else [row for row in rows[start:_PREAMBLE_ROWS] if shape.is_header(row)]
    if shape.filled_width > 1:  # below settings such as `Year,2024`, a blank line precedes the header
        lines = {row.last_line for row in rows}
        headers += [row for row in preamble if row.line - 1 not in lines and all(map(is_name, row.filled))]
    first = rows[start : start + 1]
    named = [*candidates[::-1], *([] if headers else first), *preamble]
    header = next((row for row in named if row.contains_names(options)), next(iter(headers), None))
    if options.header is False:
        start = rows.index(candidates[-1]) if candidates else start
    elif header:
        return header, rows.index(header) + 1
    elif first and (options.header or _is_numeric_header(first[0], rows[start + 1 :], shape, options)):
        return first[0], start + 1
    while start and shape.is_malformed_record(rows[start - 1]):
        start -= 1
    return None, start if start < len(rows) else 0


def _is_numeric_header(row: Row, below: list[Row], shape: RowShape, options: ReadOptions) -> bool:
    """Return whether `row` holds pandas' default names or years as names. Raise if it could also be data."""
    cells = [cell for cell in shape.select_numeric(row.cells) if cell and not is_name(cell)]
    if not below or not cells or not all(map(_NUMERIC_NAME.fullmatch, cells)):
        return False
    numbers = [int(float(cell)) for cell in cells]
    are_years = all(1800 <= number <= 2100 for number in numbers)
    is_labeled = len(numbers) > 1 and not is_number(row.cells[0]) if are_years else row.cells[:2] == ["", "0"]
    is_sequence = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    if is_labeled and is_sequence:
        return True
    column = collect_present_cells((other.cells for other in below), row.cells.index(cells[-1]))
    integers = [int(cell) for cell in column if re.fullmatch(r"-?[0-9]{1,15}", cell)]
    distance = min((abs(each - numbers[-1]) for each in integers), default=0)
    is_typical = 2 * len(integers) > len(column) and distance <= max(max(integers) - min(integers), 100)
    is_default = row.filled == list(map(str, range(shape.filled_width)))
    is_default = is_default and all(row.filled != other.filled for other in below)
    has_name = is_name(row.cells[0]) and 0 in shape.numeric and len(row.filled) == shape.filled_width
    if are_years and len(numbers) > 1:  # several years in one row are typical only of a table of years
        is_typical = is_typical and 2 * sum(1800 <= each <= 2100 for each in integers) > len(column)
    elif numbers[0] in _RECENT_YEARS and shape.filled_width == 1:  # data only if it starts an ordered column
        sequence = numbers + integers
        is_typical = is_typical and len(integers) > 1 and sorted(sequence) in (sequence, sequence[::-1])
    if has_name or is_default or ((are_years or (is_sequence and len(numbers) > 2)) and not is_typical):
        raise options.create_ambiguity_error("header", row.line, row.text, _HEADER_EXPLANATION)
    return False


def _find_text_header(rows: list[Row], shape: RowShape, options: ReadOptions) -> tuple[Row | None, int]:
    """Return the same for a table without numbers, whose first row is data if its cells recur below."""
    header = next((row for row in rows[:_PREAMBLE_ROWS] if row.contains_names(options)), None)
    if header and options.header is not False:
        return header, rows.index(header) + 1
    texts = Counter(row.text for row in rows)
    full = (row for row in rows if len(row.filled) >= shape.filled_width and not shape.is_prose(row))
    full = (row for row in full if shape.width > 1 or texts[row.text] > 1 or len(row.text.split()) < 3)
    first = next(full, rows[0])
    start = rows.index(first)
    below = [row.cells for row in rows[start + 1 :] if shape.width == 1 or row.cells != first.cells]
    columns = [(cell, set(collect_present_cells(below, index))) for index, cell in enumerate(first.filled)]
    is_data = any(
        cell in levels or find_outcome_pair({cell, *levels}) or (cell == options.success and len(levels) < 2)
        for cell, levels in columns
    )
    is_constant = any(len(levels) == 1 and not find_outcome_pair(levels) for _, levels in columns)
    if options.header is None and not is_data and is_constant and options.success:
        raise options.create_ambiguity_error("header", first.line, first.text, _HEADER_EXPLANATION)
    return (first, start + 1) if options.header or (options.header is None and not is_data) else (None, start)


def _find_first_note(tail: list[Row], shape: RowShape) -> int | None:
    """Return the line that starts the notes below the table: after a note, only a record ends them."""
    first_note = None
    for above, row in pairwise(tail):
        if shape.is_note(row, follows_blank=bool(first_note) or row.line > above.last_line + 1):
            first_note = first_note or row.line
        elif shape.is_record(row) or not shape.numeric:
            first_note = None
    return first_note


def _is_wrapped_sample(rows: list[Row], delimiter: str, options: ReadOptions) -> bool:
    """Return whether `rows` are one sample, on one line or wrapped over several, and not a table."""
    if options.needs_several_columns or len(rows[0].filled) < 2:
        return False
    *widths, last_width = (len(row.filled) for row in rows)
    if widths:
        width, count = Counter(widths).most_common(1)[0]
        columns = zip(*(row.filled for row in rows if len(row.filled) == width), strict=True)
        numbers = [[parse_number(cell, ".") or 0 for cell in cells] for cells in columns if count > 3]
        if (
            1 in options.columns.values()
            or any(all(map(is_name, cells)) for cells in zip(*(row.filled for row in rows), strict=False))
            or (count == len(widths) and width in (last_width, 2))  # rectangular
            or (len({len(row.cells) for row in rows}) == 1 and delimiter != SPACE)  # padded to a rectangle
            or (count < len(widths) and width < 8 and 3 * count >= 2 * len(widths))  # a few gaps
            or (numbers and max(map(min, numbers)) > min(map(max, numbers)))  # columns with disjoint ranges
        ):
            return False
    items = rows[0].text.rstrip(", ").split(", ")
    inner = [item for item in items if re.search(r"\d,\d", item)]
    if delimiter == "," and len(inner) > 1 and all(map(is_number, items)):
        message = f"has commas both between numbers and within them, as in {quote_text(inner[0])}"
        options.raise_row_errors({rows[0].line: f"{message}; put semicolons between the numbers"})
    return True
