"""The benchmarks' metrics."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import to_dense_batch

MRR_KINDS = ("raw", "filtered", "extended")


def average_precision(scores: Tensor, y: Tensor) -> float:
    """The mean over labels, for [graphs, labels]. NaN in y is unlabelled, and a label with one class is left out."""
    from sklearn.metrics import average_precision_score

    known = [(truth[~truth.isnan()], own[~truth.isnan()]) for truth, own in zip(y.T, scores.T, strict=True)]
    defined = [average_precision_score(truth, own) for truth, own in known if len(truth.unique()) == 2]
    return float(np.mean(defined)) if defined else np.nan


def roc_auc(scores: Tensor, y: Tensor) -> float:
    """For scores and 0/1 labels [graphs]. NaN if there is only one class."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(y == 1, scores)) if len((y == 1).unique()) == 2 else np.nan


def mean_absolute_error(predicted: Tensor, y: Tensor) -> float:
    return (predicted - y).abs().double().nanmean().item()


def macro_f1(predicted: Tensor, y: Tensor) -> float:
    """Over all nodes at once, and over the classes that occur in either."""
    from sklearn.metrics import f1_score

    return float(f1_score(y, predicted, average="macro", zero_division=0))


def tails(pairs: Tensor, graph: Tensor, ptr: Tensor) -> tuple[Tensor, Tensor]:
    """For each true (head, tail) pair, masks [P, N] over its graph's nodes: those that exist, and the head's tails."""
    first, sizes = ptr[graph[pairs[0]]], ptr.diff()
    true = torch.zeros(len(graph), int(sizes.max()), dtype=torch.bool, device=graph.device)
    true[pairs[0], pairs[1] - first] = True
    return torch.arange(true.size(1), device=graph.device) < sizes[graph[pairs[0]], None], true[pairs[0]]


def reciprocal_ranks(z: Tensor, pairs: Tensor, graph: Tensor, ptr: Tensor) -> Tensor:
    """Each graph's mean reciprocal rank [graphs, 3], raw, filtered and extended. A graph with no true pair gets 0.

    A true tail is ranked by z_head · z_tail among all nodes of its graph. Filtering removes the head's other true
    tails, and extended filtering the head itself too. Ties share their ranks.
    """
    padded, (exists, true) = to_dense_batch(z, graph)[0], tails(pairs, graph, ptr)
    owner = graph[pairs[0]]
    head, tail = (pairs - ptr[owner]).unsqueeze(2)
    scores = (padded @ padded.mT)[owner, head[:, 0]]  # [P, N]
    own, place = scores.gather(1, tail), torch.arange(scores.size(1), device=z.device)
    ahead = (scores > own) + 0.5 * (scores == own)
    rivals = torch.stack([exists & (place != tail), exists & ~true, exists & ~true & (place != head)], dim=1)
    reciprocal = 1 / (1 + (ahead.unsqueeze(1) * rivals).sum(2))
    sums = reciprocal.new_zeros(len(ptr) - 1, 3).index_add(0, owner, reciprocal)
    return sums / owner.bincount(minlength=len(sums)).clamp(min=1).unsqueeze(1)
