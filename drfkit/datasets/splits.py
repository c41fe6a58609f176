"""Splits of labelled nodes, or graphs, into training, validation and test parts."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import checks
from .graph_set import PARTS
from .targets import labels_of_nodes

UNUSED, TRAIN, VAL, TEST = range(-1, 3)
FOLDS = 10
MASKS = ("train_mask", "val_mask", "test_mask")
SHARES = (0.6, 0.2, 0.2)

Split = str | Mapping[str, Any] | None  # a name, or each part's row numbers


class Kinship(NamedTuple):
    """For each molecule of a set, a number that it shares with its copies, and one that its scaffold has."""

    copies: np.ndarray
    scaffolds: np.ndarray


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


def _by_scaffold(y: np.ndarray, scaffolds: np.ndarray, seed: int) -> np.ndarray:
    """Each scaffold goes, whole, to the part that lacks most of its share of `SHARES`.

    Those too large for half the test part go first, and so mostly to training. The seed orders the others.
    """
    sizes = np.bincount(scaffolds[y >= 0], minlength=scaffolds.max() + 1)
    lacking, part = np.multiply(SHARES, sizes.sum()), np.empty(len(sizes), np.int8)
    order = np.random.default_rng(seed).permutation(len(sizes))
    for scaffold in order[np.argsort(-(sizes * (sizes > lacking[TEST] / 2))[order], kind="stable")]:
        part[scaffold] = lacking.argmax()
        lacking[part[scaffold]] -= sizes[scaffold]
    return np.where(y >= 0, part[scaffolds], UNUSED).astype(np.int8)


def _held_out(y: np.ndarray, seed: int) -> np.ndarray:
    """A fifth of each class validates, and the rest trains."""
    part = np.where(y >= 0, TRAIN, UNUSED).astype(np.int8)
    for members in _classes(y, np.random.default_rng(seed)):
        part[members[: round(0.2 * len(members))]] = VAL
    return part


def _drawn(draw: Callable[..., np.ndarray], y: np.ndarray, seed: int, kinship: Kinship | None) -> np.ndarray:
    """Copies of a molecule follow the first of them that has a label."""
    if kinship is None:
        return draw(y, seed)
    part, labelled = np.full(len(y), UNUSED, np.int8), np.flatnonzero(y >= 0)
    _, first, molecule = np.unique(kinship.copies[labelled], return_index=True, return_inverse=True)
    part[labelled] = draw(y[labelled[first]], seed)[molecule]
    return part


def _without_leaks(part: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Of a molecule's copies, only those in its last part count. So the user's test set stays as it is."""
    last = np.full(copies.max() + 1, UNUSED, np.int8)
    np.maximum.at(last, copies, part)
    if (leaking := (part != UNUSED) & (part < last[copies])).any():
        warnings.warn(
            f"Left out {leaking.sum()} rows of the given split, whose molecules are also in a later part.", stacklevel=2
        )
    return np.where(leaking, UNUSED, part).astype(np.int8)


DRAWN = {"stratified": _stratified, "quota": _quota, "folds": _folds}
SPLITS = (*DRAWN, "given")
MOLECULE_SPLITS = ("scaffold", "random", *SPLITS)


def _of_numbers(split: Mapping[str, Any], rows: int) -> np.ndarray:
    part = np.full(rows, UNUSED, np.int8)
    for name, members in split.items():
        chosen = np.array(checks.wholes(f"split[{name!r}]", members, least=0))
        if chosen.max() >= rows or (part[chosen] != UNUSED).any():
            raise ValueError(f"split[{name!r}] names a number beyond the {rows} there are, or one of another part.")
        part[chosen] = PARTS.index(checks.known("part", str(name).replace("valid", "val"), PARTS))
    return part


def _of_masks(data: Data, seed: int) -> np.ndarray:
    """Of a mask's several columns, a seed takes number seed mod columns."""
    part = np.full(n := data.num_nodes, UNUSED, np.int8)
    for which, name in enumerate(MASKS):
        if (mask := getattr(data, name, None)) is None:
            continue
        shaped = isinstance(mask, Tensor) and mask.dim() in (1, 2) and len(mask) == n and mask.numel()
        if not shaped or mask.dtype not in (torch.bool, torch.uint8):
            raise ValueError(f"{name} must be a boolean tensor with {n} rows, not {checks.describe(mask)}.")
        columns = mask.cpu().bool().numpy().reshape(n, -1)
        nodes = np.flatnonzero(columns[:, seed % columns.shape[1]])
        if len(taken := nodes[part[nodes] != UNUSED]):
            raise ValueError(f"The masks overlap: node {taken[0]} is in both {MASKS[part[taken[0]]]} and {name}.")
        if not len(nodes) and which != TEST:
            raise ValueError(f"{name} is empty, which leaves no labelled {('training', 'validation')[which]} node.")
        part[nodes] = which
    return part


def given_nodes(data: Data, split: Split, seed: int) -> np.ndarray | None:
    """Each node's part, if the split is the user's and so is known before any label is read."""
    if isinstance(split, Mapping):
        return _of_numbers(split, data.num_nodes)
    masked = any(name in data for name in MASKS)
    if not (masked if split is None else checks.known("split", split, SPLITS) == "given"):
        return None
    if not masked:
        raise ValueError("split='given' needs data.train_mask. Add it, or pass split='stratified'.")
    return _of_masks(data, seed)


def given_graphs(parts: np.ndarray, split: Split) -> np.ndarray | None:
    """The same for a set of graphs, which comes with these `parts`."""
    if isinstance(split, Mapping):
        return _of_numbers(split, len(parts))
    divided = (parts != UNUSED).any()
    if not (divided if split is None else checks.known("split", split, MOLECULE_SPLITS) == "given"):
        return None
    if not divided:
        raise ValueError("The data set has no split of its own. Pass split={'train': ..., 'val': ..., 'test': ...}.")
    return parts


def _completed(given: np.ndarray, y: np.ndarray, seed: int, kinship: Kinship | None) -> np.ndarray:
    """With no training part, all the other rows train. With no validation part, a fifth of those validate."""
    part = given if (given == TRAIN).any() else np.where(given == UNUSED, TRAIN, given)
    part = np.where(y >= 0, part, UNUSED).astype(np.int8)
    part = part if kinship is None else _without_leaks(part, kinship.copies)
    if not (given == VAL).any():
        part[_drawn(_held_out, np.where(part == TRAIN, y, -1), seed, kinship) == VAL] = VAL
    return part


def _divided(
    y: np.ndarray, given: np.ndarray | None, split: Split, seed: int, unit: str, kinship: Kinship | None = None
) -> np.ndarray:
    if given is not None:
        name, part = "given", _completed(given, y, seed, kinship)
    elif (name := checks.known("split", split or ("scaffold" if kinship else "stratified"), MOLECULE_SPLITS)) in DRAWN:
        part = _drawn(DRAWN[name], y, seed, kinship)
    elif name == "random":
        part = _drawn(_stratified, y, seed, kinship)
    elif kinship:
        part = _by_scaffold(y, kinship.scaffolds, seed)
    else:
        raise ValueError("split='scaffold' needs molecules, as read_graph gives them for a table of SMILES.")
    for which, use in ((TRAIN, "training"), (VAL, "validation")):
        if not (part == which).any():
            remedy = "more scaffolds, or split='random'" if name == "scaffold" else "more labels"
            raise ValueError(f"The {name} split leaves no labelled {use} {unit}. The data needs {remedy}.")
    return part


def split_nodes(data: Data, split: Split, seed: int, y: np.ndarray | None = None) -> np.ndarray:
    """TRAIN, VAL, TEST or UNUSED for each node. With no split named: the given masks if any, else stratified.

    `y`, by default the graph's, has the classes to stratify by, and is negative where a node has no label.
    """
    y = labels_of_nodes(data)[:, 0] if y is None else y
    return _divided(y, given_nodes(data, split, seed), split, seed, "node")


def split_graphs(
    y: np.ndarray, parts: np.ndarray, split: Split, seed: int, kinship: Kinship | None = None
) -> np.ndarray:
    """The same for a set of graphs. The default is its own `parts`, else by scaffold for molecules, else stratified."""
    return _divided(y, given_graphs(parts, split), split, seed, "graph", kinship)
