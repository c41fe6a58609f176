"""The metrics."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import to_dense_batch

MRR_KINDS = ("raw", "filtered", "extended")
OFFERED = {  # for each kind of task, with its default first
    "class": ("accuracy", "roc_auc", "ap", "macro_f1"),
    "multilabel": ("ap", "roc_auc", "macro_f1"),
    "regression": ("mae", "rmse"),
}
METRICS = tuple(dict.fromkeys(name for names in OFFERED.values() for name in names))


def _mean_over_labels(metric: Callable[..., float], scores: Tensor, y: Tensor) -> float:
    """For [rows, labels], or [rows] if there is one. NaN in y is unlabelled, and a label with one class is left out."""
    columns = zip(y.reshape(len(y), -1).T, scores.reshape(len(y), -1).T, strict=True)
    known = [(truth[~truth.isnan()], column[~truth.isnan()]) for truth, column in columns]
    defined = [metric(truth, column) for truth, column in known if len(truth.unique()) == 2]
    return float(np.mean(defined)) if defined else np.nan


def average_precision(scores: Tensor, y: Tensor) -> float:
    from sklearn.metrics import average_precision_score

    return _mean_over_labels(average_precision_score, scores, y)


def roc_auc(scores: Tensor, y: Tensor) -> float:
    """By the rank sum of Mann and Whitney. scikit-learn's checks take longer than a small model's epoch."""
    from scipy.stats import rankdata

    def of_label(truth: Tensor, column: Tensor) -> float:
        ranks = rankdata(column.double().numpy())[truth.numpy() > 0]
        return (ranks.mean() - (len(ranks) + 1) / 2) / (len(truth) - len(ranks))

    return _mean_over_labels(of_label, scores, y)


def root_mean_squared_error(predicted: Tensor, y: Tensor) -> float:
    """The mean over targets, for [rows, targets]."""
    return (predicted - y).double().square().nanmean(0).sqrt().nanmean().item()


def mean_absolute_error(predicted: Tensor, y: Tensor) -> float:
    return (predicted - y).abs().double().nanmean().item()


def macro_f1(predicted: Tensor, y: Tensor) -> float:
    """Over all nodes at once, and over the classes that occur in either."""
    from sklearn.metrics import f1_score

    return float(f1_score(y, predicted, average="macro", zero_division=0))


def measure(metric: str, kind: str, out: Tensor, y: Tensor) -> float:
    """One of `OFFERED[kind]`, for a model's outputs [rows, outputs]. NaN where it is not defined.

    Of two classes, ROC-AUC and AP are those of the second. Of more, they are the mean of each against the rest.
    """
    if not len(y) or out.isnan().any():
        return np.nan
    if kind == "regression":
        return (mean_absolute_error if metric == "mae" else root_mean_squared_error)(out, y)
    if metric == "accuracy":
        return (out.argmax(1) == y).double().mean().item()
    if metric == "macro_f1" and kind == "class":
        return macro_f1(out.argmax(1), y)
    if metric == "macro_f1":
        from sklearn.metrics import f1_score

        return _mean_over_labels(f1_score, (out > 0).to(y), y)
    if kind == "class" and out.size(1) == 2:
        out, y = out[:, 1] - out[:, 0], y == 1
    elif kind == "class":
        out, y = out.log_softmax(1), y[:, None] == torch.arange(out.size(1))
    return (roc_auc if metric == "roc_auc" else average_precision)(out, y) if out.isfinite().all() else np.nan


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
    at_tail, place = scores.gather(1, tail), torch.arange(scores.size(1), device=z.device)
    ahead = (scores > at_tail) + 0.5 * (scores == at_tail)
    rivals = torch.stack([exists & (place != tail), exists & ~true, exists & ~true & (place != head)], dim=1)
    reciprocal = 1 / (1 + (ahead.unsqueeze(1) * rivals).sum(2))
    sums = reciprocal.new_zeros(len(ptr) - 1, 3).index_add(0, owner, reciprocal)
    return sums / owner.bincount(minlength=len(sums)).clamp(min=1).unsqueeze(1)
