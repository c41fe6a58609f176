"""Splits of labelled nodes, or graphs, into training, validation and test parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import checks
from .graph_set import PARTS

UNUSED, TRAIN, VAL, TEST = range(-1, 3)
FOLDS = 10
MASKS = ("train_mask", "val_mask", "test_mask")


def labels(data: Data) -> np.ndarray:
    """The class numbers [n], negative where a node has no label."""
    y, n = getattr(data, "y", None), data.num_nodes
    if y is None:
        raise ValueError("The graph has no labels: data.y is missing.")
    if not isinstance(y, Tensor) or y.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"The labels y must be a tensor with one class for each of {n} nodes, not {checks.describe(y)}."
        )
    if y.is_floating_point() and not (y.isfinite() & (y == y.round())).all():
        raise ValueError("The labels y must be whole class numbers. Give an unlabelled node -1, not NaN.")
    if not (y >= 0).any():
        raise ValueError("The graph has no labels: every entry of data.y is negative, which means unlabelled.")
    return y.detach().cpu().long().numpy().reshape(n)


def _classes(y: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    return [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y[y >= 0])]


def _stratified(y: np.ndarray, seed: int) -> np.ndarray:
    """60%, 20% and 20% of each class, as the paper's text says."""
    part = np.full(len(y), UNUSED, np.int8)
    for nodes in _classes(y, np.random.default_rng(seed)):
        for which, chosen in enumerate(np.split(nodes, [round(0.6 * len(nodes)), round(0.8 * len(nodes))])):
            part[chosen] = which
    return part


def _quota(y: np.ndarray, seed: int) -> np.ndarray:
    """The released program's: round(0.6 n / classes) of each class train, then round(0.2 n) of the rest validate.

    A class smaller than its quota is used up, and never tested.
    """
    rng, n = np.random.default_rng(seed), int((y >= 0).sum())
    part, classes = np.where(y >= 0, TEST, UNUSED).astype(np.int8), _classes(y, rng)
    for nodes in classes:
        part[nodes[: round(0.6 * n / len(classes))]] = TRAIN
    part[rng.permutation(np.flatnonzero(part == TEST))[: round(0.2 * n)]] = VAL
    return part


def _folds(y: np.ndarray, seed: int) -> np.ndarray:
    """Ten stratified folds. Number seed mod 10 tests, and the next validates. Every ten seeds shuffle afresh."""
    order = np.concatenate(_classes(y, np.random.default_rng(seed // FOLDS)))
    part, fold = np.full(len(y), UNUSED, np.int8), (np.arange(len(order)) - seed) % FOLDS
    part[order] = np.select([fold == 0, fold == 1], [TEST, VAL], TRAIN)
    return part


def _given(data: Data, y: np.ndarray, seed: int) -> np.ndarray:
    """The graph's own masks. Of several columns, a seed takes number seed mod columns. The test mask is optional."""
    part = np.full(len(y), UNUSED, np.int8)
    for which, name in enumerate(MASKS):
        mask = getattr(data, name, None)
        if mask is None:
            if which == TEST:
                continue
            raise ValueError(f"split='given' needs data.{name}. Add it, or pass split='stratified'.")
        shaped = isinstance(mask, Tensor) and mask.dim() in (1, 2) and len(mask) == len(y) and mask.numel()
        if not shaped or mask.dtype not in (torch.bool, torch.uint8):
            raise ValueError(f"{name} must be a boolean tensor with {len(y)} rows, not {checks.describe(mask)}.")
        columns = mask.cpu().bool().numpy().reshape(len(y), -1)
        nodes = np.flatnonzero(columns[:, seed % columns.shape[1]])
        if len(taken := nodes[part[nodes] != UNUSED]):
            raise ValueError(f"The masks overlap: node {taken[0]} is in both {MASKS[part[taken[0]]]} and {name}.")
        part[nodes] = which
    part[y < 0] = UNUSED
    return part


DRAWN = {"stratified": _stratified, "quota": _quota, "folds": _folds}
SPLITS = (*DRAWN, "given")


def _usable(part: np.ndarray, split: str, unit: str) -> np.ndarray:
    for which, name in ((TRAIN, "training"), (VAL, "validation")):
        if not (part == which).any():
            raise ValueError(f"The {split} split leaves no labelled {name} {unit}. The data needs more labels.")
    return part


def split_nodes(data: Data, split: str | None, seed: int) -> np.ndarray:
    """TRAIN, VAL, TEST or UNUSED for each node. With no split named: the given masks if any, else stratified."""
    if split is None:
        split = "given" if any(name in data for name in MASKS) else "stratified"
    split, y = checks.known("split", split, SPLITS), labels(data)
    return _usable(_given(data, y, seed) if split == "given" else DRAWN[split](y, seed), split, "node")


def split_graphs(y: np.ndarray, own: np.ndarray, split: str | Mapping[str, Any] | None, seed: int) -> np.ndarray:
    """The same for the graphs of a set. Its `own` parts are the default; a mapping gives each part's graph numbers."""
    if isinstance(split, Mapping):
        own = np.full(len(y), UNUSED, np.int8)
        for name, members in split.items():
            chosen = np.array(checks.wholes(f"split[{name!r}]", members, least=0))
            if chosen.max() >= len(y) or (own[chosen] != UNUSED).any():
                raise ValueError(
                    f"split[{name!r}] names a graph beyond the {len(y)} there are, or one of another part."
                )
            own[chosen] = PARTS.index(checks.known("part", name.replace("valid", "val"), PARTS))
        split = "given"
    split = checks.known("split", split or ("given" if (own != UNUSED).any() else "stratified"), SPLITS)
    if not (y >= 0).any():
        raise ValueError("No graph has a label: every y is negative or NaN, which means unlabelled.")
    if split == "given" and (own == UNUSED).all():
        raise ValueError("The data set has no split of its own. Pass split={'train': ..., 'val': ..., 'test': ...}.")
    part = np.where(y >= 0, own, UNUSED).astype(np.int8) if split == "given" else DRAWN[split](y, seed)
    return _usable(part, split, "graph")
