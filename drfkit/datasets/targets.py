"""What kind of task a tensor or column of labels poses: "class", "multilabel" or "regression"."""

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from .. import checks

FEW = 20  # up to so many different whole numbers are classes
HANDFUL = 5  # of rows with one value, without which it is hardly a class
MAX_CLASSES = 1000


def labels_of_nodes(data: Data) -> np.ndarray:
    """data.y as [n, targets]: int64 if it holds integers or booleans, and otherwise float64."""
    y, n = getattr(data, "y", None), data.num_nodes
    if y is None:
        raise ValueError("The graph has no labels: data.y is missing.")
    if not isinstance(y, Tensor) or y.dim() not in (1, 2) or len(y) != n or not y.numel():
        raise ValueError(f"The labels y must be a tensor with a row for each of {n} nodes, not {checks.describe(y)}.")
    y = y.detach().cpu()
    return (y.double() if y.is_floating_point() else y.long()).numpy().reshape(n, -1)


def kind_of_numbers(known: np.ndarray) -> str | None:
    """Whether one column's values are classes or a quantity. None if they could as well be either."""
    distinct, counts = np.unique(known, return_counts=True)
    if (distinct != distinct.round()).any() or len(distinct) > max(HANDFUL, len(known) / 2):
        return "regression"
    if len(distinct) <= FEW:
        return "class"
    like_ages = distinct[0] > 1 and len(distinct) > 0.8 * np.ptp(distinct)
    return "regression" if like_ages or np.median(counts) < HANDFUL else None


def kind_of_labels(y: np.ndarray) -> str:
    """For [rows, targets]. An integer type speaks for classes, and a floating-point one for a quantity."""
    known = y[np.isfinite(y)]  # `as_targets` refuses an infinite one
    if y.shape[1] > 1:
        return "multilabel" if np.isin(known, (-1, 0, 1)).all() else "regression"
    if y.dtype.kind == "i":
        distinct, counts = np.unique(known[known >= 0], return_counts=True)
        scattered = len(distinct) > FEW and np.ptp(distinct) >= len(distinct) and np.median(counts) < HANDFUL
        return "regression" if scattered else "class"
    if np.isin(known, range(-1, FEW)).all():
        return "class"
    kind = kind_of_numbers(known)
    if kind is None or (kind == "class" and len(np.unique(known)) <= HANDFUL):
        raise ValueError(
            "The labels y are whole numbers of a floating-point type, so they may be classes or a quantity. "
            "For classes pass y.long(), and for a regression metric='rmse' or 'mae'."
        )
    return "regression"


def as_targets(y: np.ndarray, kind: str) -> np.ndarray:
    """Class numbers [n], -1 where there is none; or for the other kinds float32 [n, targets], NaN where unknown."""
    if np.isinf(y).any():
        raise ValueError(f"The label y of row {np.argwhere(np.isinf(y))[0, 0]} is infinite. NaN means unlabelled.")
    if kind == "regression":
        return y.astype(np.float32)
    legal = np.isnan(y) | (y % 1 == 0 if kind == "class" else np.isin(y, (-1, 0, 1)))
    if not legal.all():
        raise ValueError(
            f"Outside the test set, the labels y are {'classes' if kind == 'class' else 'zeros and ones'}, but row "
            f"{np.argwhere(~legal)[0, 0]} has {y[~legal][0]}. For a regression, pass metric='rmse' or 'mae'."
        )
    if kind == "class":
        return np.where(y >= 0, y, -1).astype(np.int64)[:, 0]
    return np.where(y >= 0, y, np.nan).astype(np.float32)
