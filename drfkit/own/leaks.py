"""Features that give the label away, and would earn a score that no new row can repeat."""

import warnings
from collections.abc import Collection

import numpy as np
from scipy.stats import spearmanr

from ..datasets.targets import FEW, HANDFUL
from .features import left_out
from .schema import Column

SAME_ORDER = 0.999  # a rank correlation, above which a quantity is the target in other units


def _relation(values: np.ndarray, y: np.ndarray, ordered: bool, of_classes: bool) -> str:
    """Whether the values are "copies" of the label, or the label follows from them and so each "settles" it."""
    both = ~np.isnan(values) & ~np.isnan(y)
    values, y = values[both], y[both]
    if len(y) < FEW or np.ptp(values) == 0:
        return ""
    if not of_classes:
        return "copies" * bool(ordered and np.ptp(y) and abs(spearmanr(values, y).statistic) > SAME_ORDER)
    order, sizes = np.argsort(values, kind="stable"), np.unique(y, return_counts=True)[1]
    other_value, other_class = np.diff(values[order]) != 0, np.diff(y[order]) != 0
    if other_value.sum() == 1:  # a column that marks one class
        for marked in (values == values.min(), values == values.max()):
            if HANDFUL <= marked.sum() <= len(y) - HANDFUL and (marked == (y == y[marked][0])).all():
                return "copies"
    if len(y) - sizes.max() < HANDFUL or (other_class & ~other_value).any():
        return ""
    if (distinct := other_value.sum() + 1) == len(sizes) <= len(y) / 2:
        return "copies"
    return "settles" * bool(HANDFUL * distinct <= len(y) or (ordered and other_class.sum() < len(sizes)))


def without_leaks(
    columns: list[Column],
    values: dict[str, np.ndarray],
    y: np.ndarray,
    kind: str,
    untested: np.ndarray,
    kept: Collection[str],
) -> list[Column]:
    """Leave out a feature that copies a target, or that is blank in just the rows that are to be predicted.

    Only the labels of `untested` rows are read. A column in `kept`, or one that merely settles the label, stays with a
    warning, since it may really be known beforehand.
    """
    targets = (np.where(y < 0, np.nan, y)[:, None] if kind == "class" else y).astype(float)
    unlabelled = np.isnan(targets).all(1)
    if unlabelled.all():
        return columns
    absent = {name for name, known in values.items() if unlabelled.any() and np.isnan(known[unlabelled]).all()}
    conspicuous = unlabelled.sum() >= HANDFUL and len(absent) < len(values)  # or those rows simply have no features

    def judged(column: Column) -> Column:
        known, relations = values[column.name][untested], set()
        for target in targets[untested].T:
            relations.add(_relation(known, target, column.type != "category", kind != "regression"))
            if np.isnan(known).any() and _relation(np.isnan(known) * 1.0, target, False, kind != "regression"):
                relations.add("settles")
        usually_known = np.isnan(values[column.name][~unlabelled]).mean() < 0.1
        if column.name not in kept and "copies" in relations:
            return left_out(column.name, "it repeats the label")
        if column.name in absent - set(kept) and ("settles" in relations or (conspicuous and usually_known)):
            return left_out(column.name, "it is blank in every row without a label, so no prediction can use it")
        if any(relations):
            warnings.warn(
                f"The column {column.name!r} alone gives the label away. Unless it is known before the label is, "
                "name it in ignore.",
                stacklevel=2,
            )
        return column

    return [judged(column) if column.role == "feature" else column for column in columns]
