"""Tables as people save them, read as text: any common separator, with title lines and empty rows passed over."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

SEPARATORS = ",;\t| "
HEADER_WITHIN = 50  # rows


def plain_name(name: object) -> str:
    """Column names match in any letter case, and with spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cells := list(map(str.strip, cells))):
            yield reader.line_num, cells


def _parse(text: str, is_header: Callable[[Collection[str]], bool], wanted: str) -> pd.DataFrame:
    found = []
    for separator in SEPARATORS:
        for line, cells in itertools.islice(_rows(text, separator), HEADER_WITHIN):
            if is_header(set(map(plain_name, cells))):
                # A title of several words, or of one, may look like a header. A later line with more to it wins.
                found.append(((separator == " ", len(cells) == 1, line, -len(cells)), separator, cells))
    if not found:
        first = text.strip().partition("\n")[0].strip()
        raise ValueError(f"it has no header line with {wanted}. It begins {first[:80]!r}." if first else "it is empty.")
    (_, _, top, _), separator, header = min(found)
    rows = {line: cells for line, cells in _rows(text, separator) if line > top and cells != header}
    for line, cells in rows.items():
        if any(cells[len(header) :]) or len(cells) < len(header) - 1:
            hint = " Quote values that hold the separator, such as decimal commas." * (len(cells) > len(header))
            raise ValueError(f"line {line} has {len(cells)} values, but the header has {len(header)}.{hint}")
        rows[line] = [*cells, ""][: len(header)]
    return pd.DataFrame(list(rows.values()), [f"line {line}" for line in rows], header, dtype=object)


def text_of(value: Any) -> str:
    """pandas makes floats of whole numbers as soon as one is missing."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value).strip()


def read_table(source: Any, is_header: Callable[[Collection[str]], bool], wanted: str, encoding: str) -> pd.DataFrame:
    """A file or DataFrame as text, each row named for its place. `is_header` sees a row's `plain_name`s."""
    if isinstance(source, pd.DataFrame):
        indexed = source.index.name is not None or not isinstance(source.index, pd.RangeIndex)
        table = (source.reset_index(names=source.index.name or "") if indexed else source).astype(object).map(text_of)
        table = table.set_axis([f"row {row}" for row in range(len(table))]).rename(columns=str)
        table = table[(table != "").any(axis=1)]
        if not is_header(set(map(plain_name, table.columns))):
            raise ValueError(f"it needs {wanted}, but has {', '.join(table.columns)}.")
    elif not isinstance(source, str | Path):
        raise ValueError(f"it must be a path or a DataFrame, not {type(source).__name__}.")
    else:
        try:
            table = _parse(Path(source).expanduser().read_bytes().decode(encoding), is_header, wanted)
        except UnicodeDecodeError:
            raise ValueError(f"it is not {encoding} text. Save it as CSV UTF-8, or pass its encoding.") from None
        except (OSError, csv.Error, LookupError) as error:
            raise ValueError(str(error)) from None
    table = table.rename(columns=lambda name: re.sub(r"^Unnamed: \d+$", "", name))
    table = table.loc[:, [bool(name) or any(own) for name, own in table.items()]]
    if (repeated := table.columns.map(plain_name).duplicated()).any():
        raise ValueError(f"two columns are called {table.columns[repeated][0]!r}.")
    return table
