"""The columns to predict: what kind of task they pose, and their values."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..datasets.targets import FEW, HANDFUL, MAX_CLASSES, kind_of_numbers
from .choices import Choices, last_word
from .schema import Column, listed
from .table import ABSENT, Cells
from .values import categories_of, category_key, category_numbers, numbers, type_of, whole_number

NO_LABEL = ABSENT - {"none", "-"}  # among words, where these two are often a class
CLASS_WORDS = ("label", "class", "category", "community", "cluster", "group", "id", "code")
PAIRS = (("0", "1"), ("-1", "1"), ("no", "yes"))  # so that a target with one value still has two classes


def holds_names(cells: Cells) -> bool:
    """Whether a column of words has too many different ones to be classes or categories."""
    distinct, filled = len(cells.texts) - ("" in cells.texts), (~cells.holds("")).sum()
    return distinct > min(MAX_CLASSES, max(FEW, filled // 2)) or distinct == filled > HANDFUL


def unit_of_target(cells: Cells, choices: Choices) -> str | None:
    """None if it is no column of numbers."""
    if cells.name in choices.categorical:
        return None
    try:
        kind, unit = type_of(cells)
    except ValueError:
        sizes = zip(cells.texts, np.bincount(cells.codes), strict=True)
        slips = [text for text, size in sizes if text and size < HANDFUL and not whole_number(text)]
        if slips or len(cells.texts) > FEW or cells.name in choices.numeric or re.search(r"[.,]0*[1-9]", cells.lines):
            raise
        return None  # classes such as 1, 2 and other
    if kind.endswith("date") and len(cells.texts) > FEW:
        raise ValueError(f"the label {cells.name!r} holds dates. Predict a number, such as the days since an event.")
    if cells.name in choices.numeric or (kind == "number" and (not unit or len(cells.texts) > FEW)):
        return unit
    return None


def _classes(cells: Cells, choices: Choices) -> Column:
    exact = cells.name in choices.categorical
    if not exact and holds_names(cells) and unit_of_target(cells, choices) is None:
        raise ValueError(
            f"the column {cells.name!r} has {len(cells.texts):,} different texts, so it holds names rather than "
            "classes. Name the column to predict in label. Gephi's Label is only a node's caption."
        )
    names = categories_of(cells, exact, ("",) if exact else NO_LABEL)
    if "NA" in cells.texts and names and all(len(name) == 2 and name.isupper() for name in names):  # beside EU and AS
        names = categories_of(cells, exact, NO_LABEL - {"na"})
    words = [text for text, number in zip(cells.texts, category_numbers(cells, names), strict=True) if number < 0]
    note = f"{listed(sorted(filter(None, words)))} means unlabelled" if any(words) else ""
    if note and not all(category_key(name).lstrip("-").isdecimal() for name in names):
        warnings.warn(f"In {cells.name!r}, {note}. Name the column in categorical if that is a class.", stacklevel=2)
    if names[:3] == ("-1", "0", "1") and not exact:
        warnings.warn(f"In {cells.name!r}, -1 is a class. Leave a label empty to have it predicted.", stacklevel=2)
    return Column(cells.name, "target", "category", names, note=note)


def _target(cells: Cells, choices: Choices, decimal: str | None, alone: bool) -> Column:
    if (unit := unit_of_target(cells, choices)) is None:
        return _classes(cells, choices)
    known = (values := numbers(cells, decimal, unit))[~np.isnan(values)]
    kind = "regression" if cells.name in choices.numeric else kind_of_numbers(known)
    if kind is None and alone and last_word(cells.name) not in CLASS_WORDS:
        raise ValueError(
            f"the {len(np.unique(known))} whole numbers of {cells.name!r} may be classes or a quantity. "
            "Name the column in categorical or in numeric."
        )
    if kind == "regression" or (kind is None and not alone):
        return Column(cells.name, "target", "number", unit=unit)
    return _classes(cells, choices)


def _yes_or_no(column: Column) -> Column | None:
    keys = set(map(category_key, column.categories))
    if column.type != "category" or len(keys) > 2:
        return None
    pair = column.categories if len(keys) == 2 else next((pair for pair in PAIRS if keys <= set(pair)), None)
    return replace(column, categories=pair) if pair else None


def decide_targets(columns: Sequence[Cells], choices: Choices, decimal: str | None) -> tuple[str, list[Column]]:
    """The kind of task and each target's type, from columns that hold no test row."""
    targets = [_target(cells, choices, decimal, alone=len(columns) == 1) for cells in columns]
    if len(targets) < 2:
        return "" if not targets else "class" if targets[0].type == "category" else "regression", targets
    if len(binary := list(filter(None, map(_yes_or_no, targets)))) == len(targets):
        return "multilabel", binary
    # Beside a quantity, a few whole numbers are a count. Only two may well be classes, and so are not guessed at.
    odd = [
        target.name
        for target, cells in zip(targets, columns, strict=True)
        if target.categories and (len(target.categories) < 3 or unit_of_target(cells, choices) is None)
    ]
    if odd or all(target.type == "category" for target in targets):
        name = (odd or [target.name for target in targets if len(target.categories) > 2])[0]
        many = next((target.name for target in targets if len(target.categories) > 2), None)
        raise ValueError(
            f"several targets must all have two classes, or all be quantities, but {many or name!r} is unlike that. "
            "Predict it by itself, or name the targets in numeric."
        )
    return "regression", [Column(target.name, "target", "number", unit=target.unit) for target in targets]


def _codes(cells: Cells, column: Column) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class numbers, and the classes that the column did not have. Those take the next numbers."""
    unknown = (category_numbers(cells, column.categories) < 0) & cells.present
    further = categories_of(cells.take(unknown[cells.codes]), exact=False)
    return category_numbers(cells, column.categories + further)[cells.codes], further


def read_targets(
    columns: Sequence[Cells | None], targets: Sequence[Column], kind: str, decimal: str | None, rows: int
) -> tuple[np.ndarray, list[str]]:
    """y and the class names. y is [rows] of class numbers or [rows, targets] of floats; -1 and NaN are unlabelled."""
    if kind in ("", "class"):
        names = targets[0].categories if targets else ()
        if not columns or columns[0] is None:
            return np.full(rows, -1), list(names)
        y, further = _codes(columns[0], targets[0])
        return y, [*names, *further]
    y = np.full((rows, len(targets)), np.nan, np.float32)
    for place, (cells, target) in enumerate(zip(columns, targets, strict=True)):
        if cells is not None and kind == "regression":
            y[:, place] = numbers(cells, decimal, target.unit)
        elif cells is not None:
            codes, further = _codes(cells, target)
            if further:
                raise ValueError(
                    f"{further[0]!r} in column {cells.name!r} is neither {' nor '.join(target.categories)}."
                )
            y[:, place] = np.where(codes < 0, np.nan, codes)
    return y, []
