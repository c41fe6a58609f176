"""Bring features to a scale that a network can learn from."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import checks
from ..kernels.features import sparse_matrix

Scaling = list[list[float]]  # [centre, spread], each with an entry a column
LARGE, TINY = 10, 1e-3


def scaling_of(x: Tensor, every_column: bool) -> Scaling | None:
    """What to take from each column of x [n, F] and what to divide it by, or None if nothing.

    A column becomes mean 0 and deviation 1. One of mostly zeros keeps them, and its other entries get a mean square
    of 1; so zeros and ones stay as they are. Without `every_column`, only those change that are badly scaled: with
    entries beyond `LARGE`, or a deviation below `TINY` or a `LARGE`th of the mean.
    """
    matrix, (n, width) = sparse_matrix(x), x.shape
    values, column = matrix.data.astype(np.float64), matrix.indices

    def total(terms: np.ndarray | None) -> np.ndarray:
        return np.bincount(column, terms, minlength=width)

    count, mean = total(None), total(values) / n
    size = np.sqrt(total(values**2) / count.clip(min=1))
    deviation = np.sqrt((total((values - mean[column]) ** 2) + (n - count) * mean**2) / n)
    centred = (2 * count > n) & (total(values != 1) > 0) & (deviation > 1e-9 * size)
    bad = (size > LARGE) | (centred & (deviation < np.maximum(TINY, np.abs(mean) / LARGE)))
    chosen = (count > 0) & (every_column | bad)
    centre, spread = np.where(chosen & centred, mean, 0), np.where(chosen, np.where(centred, deviation, size), 1)
    return np.stack([centre, spread]).astype(np.float32).tolist() if centre.any() or (spread != 1).any() else None


def scaled(x: Tensor, scaling: Scaling | None) -> Tensor:
    if scaling is None:
        return x
    centre, spread = torch.tensor(scaling, dtype=x.dtype, device=x.device)
    return (x - centre) / spread


def scaled_features(data: Data) -> tuple[Tensor, Scaling | None]:
    """A graph's checked x, scaled. `data.standardise` may ask for every column, or with False for none."""
    x: Any = data.x
    x, wish = checks.features(x.detach() if torch.is_tensor(x) else x), getattr(data, "standardise", None)
    scaling = None if wish is not None and not wish else scaling_of(x, every_column=bool(wish))
    return scaled(x, scaling), scaling
