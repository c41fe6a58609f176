"""The columns to learn from: which are fit to be features, and their values."""

import re
import warnings
from dataclasses import replace

import numpy as np

from ..datasets.targets import FEW
from .choices import ID_WORDS, Choices, last_word
from .dates import days
from .parts import names_parts
from .schema import Column, listed
from .table import Cells, Table, is_unnamed, plain_name
from .targets import holds_names
from .values import categories_of, category_numbers, numbers, type_of

CODE_WORDS = ("id", "code", "zip", "zipcode", "postcode")  # numbers that name something
NO_IDS = ("aid", "bid", "acid", "lipid", "fluid", "liquid", "solid", "grid")  # unlike userid
GEPHI_DRAWING = ("r", "g", "b", "x", "y", "size")
MAX_VALUES = 2 * 10**9


def left_out(name: str, why: str, remedy: str = "Name it in features to keep it.") -> Column:
    """For a column that the user may have meant to use."""
    warnings.warn(f"The column {name!r} is left out: {why}. {remedy}", stacklevel=2)
    return Column(name, "ignored", note=why)


def _plainly_no_feature(cells: Cells, table: Table, ids: Cells) -> str:
    name = plain_name(cells.name)
    if is_unnamed(cells.name):
        return "it has no name, as a saved index has none"
    if name == "label":
        return "a caption, as Gephi's Label is"
    if len(cells.texts) == 1:
        return "the same in every row" if cells.texts[0] else "empty"
    if cells.texts == ids.texts and (cells.codes == ids.codes).all():
        return "a copy of the id"
    if name in ("fold", "cvfold", "kfold") or names_parts(cells):
        return "a split that is not in use"
    if name in GEPHI_DRAWING and all(table.find(other) is not None for other in GEPHI_DRAWING):
        return "how Gephi drew the node"
    return ""


def _all_whole(cells: Cells) -> bool:
    return not cells.first_unlike(r"\d+(?:\.0)?")


def _is_second_id(cells: Cells) -> bool:
    """Whole numbers that hardly repeat, and that are called an id, count the rows, or are all long alike."""
    filled = cells.present[cells.codes].sum()
    if cells.present.sum() < max(0.9 * filled, 3) or not _all_whole(cells):
        return False
    word = last_word(cells.name)
    if word in (*ID_WORDS, *CODE_WORDS) or (word.endswith("id") and not word.endswith(NO_IDS)):
        return True
    values = numbers(cells, ".")
    low, high = np.nanmin(values), np.nanmax(values)
    counts_rows = low in (0, 1) and high - low + 1 == filled
    return len(cells.texts) > FEW and cells.present.sum() == filled and (counts_rows or 1e7 <= high < 10 * low)


def _is_code(cells: Cells) -> bool:
    """Whole numbers that are called a code, or padded with zeros."""
    return _all_whole(cells) and (last_word(cells.name) in CODE_WORDS or bool(re.search(r"(?m)^0\d", cells.lines)))


def decide_feature(cells: Cells, table: Table, ids: Cells, choices: Choices) -> Column:
    """Its role, type, unit and categories."""
    name = cells.name
    if name in choices.ignore or (choices.features is not None and name not in choices.features):
        return Column(name, "ignored", note="named in ignore" if name in choices.ignore else "not named in features")
    if name in choices.categorical:
        return Column(name, "feature", "category", categories_of(cells, exact=True))
    wanted = choices.features is not None or name in choices.numeric
    if not wanted and (why := _plainly_no_feature(cells, table, ids)):
        return Column(name, "ignored", note=why)
    kind, unit = type_of(cells)
    if kind == "empty":
        return Column(name, "ignored", note="empty")
    if name in choices.numeric:
        return Column(name, "feature", "number", unit=unit)
    if kind == "unclear date":
        return left_out(name, "its dates or times could be read in several ways", "Write dates like 2024-01-31.")
    if kind == "number" and not wanted and _is_second_id(cells):
        return left_out(name, "its numbers look like ids", "Name it in numeric to keep it.")
    if kind == "date" or (kind == "number" and not _is_code(cells)):
        return Column(name, "feature", kind, unit=unit)
    if holds_names(cells):
        why = f"its {len(cells.texts):,} different values look like names"
        return left_out(name, why, "Name it in categorical or in numeric to keep it.")
    return Column(name, "feature", "category", categories_of(cells, exact=False))


def values_of(cells: Cells, column: Column, decimal: str | None) -> np.ndarray:
    """A number for each row, or its category's place; NaN where it is blank."""
    if column.type != "category":
        return days(cells, column.unit) if column.type == "date" else numbers(cells, decimal, column.unit)
    places = category_numbers(cells, column.categories)
    if (unseen := (places < 0) & cells.present).any():
        names, rows = listed([cells.texts[i] for i in np.flatnonzero(unseen)]), unseen[cells.codes].sum()
        if 2 * rows > len(cells):
            raise ValueError(
                f"most values of {cells.name!r} are new to the model: {names}. It knows {listed(column.categories)}."
            )
        warnings.warn(
            f"In {cells.name!r}, {rows:,} rows count as blank, being new to the model: {names}.", stacklevel=2
        )
    return np.where(places < 0, np.nan, places)[cells.codes]


def with_fill(column: Column, values: np.ndarray) -> Column:
    if column.type == "category":
        return column
    return replace(column, fill=float(np.nanmean(values)), marks_blanks=bool(np.isnan(values).any()))


def feature_matrix(columns: list[Column], values: dict[str, np.ndarray], rows: int) -> np.ndarray:
    """[rows, features]: numbers with their blanks filled and marked, and categories one-hot."""
    widths = [len(column.feature_names) for column in columns]
    if sum(widths) * rows > MAX_VALUES:
        widest = columns[np.argmax(widths)].name
        raise ValueError(
            f"The {max(widths):,} categories of {widest!r} take the features past {MAX_VALUES:.0e} values."
        )
    x = np.zeros((rows, sum(widths)), np.float32)
    for column, first in zip(columns, np.cumsum([0, *widths]), strict=False):
        blank = np.isnan(known := values[column.name])
        if column.type == "category":
            x[~blank, first + known[~blank].astype(int)] = 1
            continue
        if blank.all() and (column.fill is None or not column.marks_blanks):
            raise ValueError(f"The model needs the column {column.name!r}, but it is empty.")
        x[:, first] = np.where(blank, known[~blank].mean() if column.fill is None else column.fill, known)
        if column.marks_blanks:
            x[:, first + 1] = blank
    return x
