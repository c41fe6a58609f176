"""Tables as people save them: any common separator, with titles, comments and empty rows passed over."""

import contextlib
import csv
import gzip
import io
import re
import statistics
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .table import Cells, Table, plain_name, positional_names, table_of_frame

SEPARATORS = "\t;,| "
HEADER_WITHIN = 100  # lines
NETWORKX_EDGE = re.compile(r"(?m)^(\S+ \S+) \{.*\}(?=\r?$)")  # write_edgelist ends a line with the edge's attributes

IsHeader = Callable[[Collection[str]], bool]  # sees the `plain_name`s of a row


class Row(NamedTuple):
    first: int  # line
    last: int
    cells: list[str]  # without empty ones at the end
    width: int  # with them


def read_text(path: str | Path, encoding: str) -> str:
    file = Path(path).expanduser()
    try:
        return (gzip.decompress(file.read_bytes()) if file.suffix.lower() == ".gz" else file.read_bytes()).decode(
            encoding
        )
    except UnicodeDecodeError:
        raise ValueError(f"it is not {encoding} text. Save it as CSV UTF-8, or pass its encoding.") from None
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise ValueError(str(error)) from None


def _reader(lines: list[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_comment(cells: list[str], separator: str, marks: str = "#%") -> bool:
    """A mark and a space. So #hashtag can be an id."""
    alone = separator == " " or len(cells) == 1
    return bool(re.match(rf"[{marks}](?:[{marks}\s]{'|$' * alone})", cells[0]))


def _first_rows(lines: list[str], separator: str) -> list[Row]:
    comments = next((number for number, line in enumerate(lines) if not line.startswith(("# ", "% "))), 0)
    reader, rows, last = _reader(lines[: comments + HEADER_WITHIN], separator), [], 0
    with contextlib.suppress(csv.Error):  # under the wrong separator, a quote may never end
        for cells in reader:
            if trimmed := _trimmed(cells):
                rows.append(Row(last + 1, reader.line_num, trimmed, len(cells)))
            last = reader.line_num
    return rows


def _header(rows: list[Row], separator: str, is_header: IsHeader, only_first: bool) -> Row | None:
    """A comment may be the header if it is as wide as the first row of data, as numpy's savetxt writes it."""
    data = [row for row in rows if not _is_comment(row.cells, separator)]
    candidates = []
    for row in rows:
        if only_first and data and row.first > data[0].first:
            break
        if re.match(r"[#%]+\s*\w", row.cells[0]) or _is_comment(row.cells, separator):
            first = row.cells[0].lstrip("#% ")
            cells = [first] * bool(first) + row.cells[1:]
            below = [other for other in data if other.first > row.first]
            if below and len(cells) != len(below[0].cells):
                continue
            row = row._replace(cells=cells, width=len(cells))
        if is_header(set(map(plain_name, row.cells))):
            candidates.append(row)
    widest = max((len(row.cells) for row in data[-3:]), default=0)  # a title may name the columns, but is narrower
    return next(iter([row for row in candidates if row.width >= widest] or candidates), None)


def _without_header(samples: dict[str, list[Row]]) -> tuple[str, Row] | None:
    """The first separator that gives most rows one width above 1, and an empty row in the header's place."""
    for separator, sample in samples.items():
        rows = [row for row in sample if not _is_comment(row.cells, separator)]
        widths = [len(row.cells) if separator == " " else row.width for row in rows]
        if not rows or (width := max(statistics.multimode(widths))) < 2 or re.match(r"\d+ +\d+ ", rows[-1].cells[0]):
            continue
        start = next(row for row, size in zip(rows, widths, strict=True) if size == width or row.cells[0].isdecimal())
        return separator, Row(start.first, start.first - 1, [], width)
    return None


def _check_quote(lines: list[str], line: int, separator: str, width: int) -> None:
    """A quoted value may span lines. But one that never ends properly, or whose lines are all rows, has eaten them."""
    with contextlib.suppress(csv.Error):
        next(_reader(lines, separator, strict=True))
        rows = [text.split(separator) for text in lines if text.strip()]
        if width == 1 or not all(len(cells) == width and cells[0].strip('" ') for cells in rows):
            return
    raise ValueError(f"line {line} opens a quote that runs on into the next rows. Close it, or remove it.")


def _body(lines: list[str], header: Row, separator: str) -> tuple[np.ndarray, list[int]]:
    """[rows, width] of the lines after the header, and each row's line."""
    reader, width, last = _reader(lines[header.last :], separator), header.width, header.last
    values: list[str] = []
    places = []
    try:
        for cells in reader:
            line, last = last + 1, header.last + reader.line_num
            if last > line:
                _check_quote(lines[line - 1 : last], line, separator, width)
            if len(cells) != width or cells[0].startswith("#"):
                given, cells = len(cells), _trimmed(cells)
                if not cells or _is_comment(cells, separator, "#"):
                    continue
                if given == 1 and separator.isspace() and re.fullmatch(r"[\d\s]+", cells[0]):
                    given = len(cells := cells[0].split())  # edge lists mix tabs and spaces
                if len(cells) > width or given < (len(header.cells) or width) - 1:
                    rule = f"the header has {len(header.cells)}" if header.cells else f"most have {width}"
                    hint = " Quote values that hold the separator, such as decimal commas." * (len(cells) > width)
                    raise ValueError(f"line {line} has {len(cells)} values, but {rule}.{hint}")
                cells += [""] * (width - len(cells))
            values += cells
            places.append(line)
    except csv.Error as error:
        raise ValueError(f"line {last + 1} opens a quote that never ends, or is damaged: {error}.") from None
    return np.array(values, object).reshape(-1, width), places


def _parse(text: str, is_header: IsHeader, only_first: bool) -> Table:
    text = NETWORKX_EDGE.sub(r"\1", text) if NETWORKX_EDGE.search(text[:10_000]) else text
    lines = io.StringIO(text, newline="").readlines()
    samples = {separator: _first_rows(lines, separator) for separator in SEPARATORS}
    headers = [(mark, row) for mark, rows in samples.items() if (row := _header(rows, mark, is_header, only_first))]

    def doubt(candidate: tuple[str, Row]) -> tuple[Any, ...]:
        """A title of several words, or of one, may look like a header. A later line with more to it wins."""
        separator, row = candidate
        return len(row.cells) == 1, separator == " ", row.first, -len(row.cells)

    if not (layout := min(headers, key=doubt) if headers else _without_header(samples)):
        first = text.strip().partition("\n")[0].strip()
        raise ValueError(f"it has no header and no two columns. It begins {first[:80]!r}." if first else "it is empty.")
    separator, header = layout
    values, line_numbers = _body(lines, header, separator)
    places, names = pd.Index(line_numbers, int, name="line"), header.cells or positional_names(header.width)
    columns = []
    for name, column in zip([*names, *[""] * (header.width - len(names))], values.T, strict=True):
        codes, texts = pd.factorize(column)
        cells = Cells(name, texts.tolist(), codes, places).changed(str.strip)
        columns += [cells] if header.cells or any(cells.texts) or name != names[-1] else []
    above = [row.cells for row in samples[separator] if row.first < header.first]
    table = Table.of(
        columns,
        headed=bool(header.cells),
        above=[cells for cells in above if not _is_comment(cells, separator)],
        separator=separator,
    )
    repeats_header = [table[name].holds(name) for name in header.cells if name]
    return table.take(~np.logical_and.reduce(repeats_header)) if len(repeats_header) > 1 else table


def read_table(source: Any, is_header: IsHeader, encoding: str, titled: bool = True) -> Table:
    """A file or DataFrame. The header is the first row that `is_header`. Unless `titled`, no row may precede it."""
    if isinstance(source, pd.DataFrame):
        return table_of_frame(source)
    if not isinstance(source, str | Path):
        raise ValueError(f"it must be a path or a DataFrame, not {type(source).__name__}.")
    return _parse(read_text(source, encoding), is_header, only_first=not titled)
