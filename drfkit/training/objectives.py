"""For each kind of target: its loss, and its scores over a whole split."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from ..datasets.qm9 import CHEMICAL_ACCURACY
from . import scores
from .ledgers import accuracy_less_brier


def _mean_over_known(mean_over_all: Tensor, known: Tensor) -> Tensor:
    """Rescale a mean to which the unknown targets added zeros. No shape depends on them, as a CUDA graph needs."""
    return mean_over_all * (known.new_full((), known.numel(), dtype=torch.long) / known.sum().clamp(min=1))


class Objective:
    chosen_by: str  # the validation score that picks the epoch
    last_epoch_counts = False  # whatever that score
    sign = 1  # -1 if lower is better

    def rank(self, scores: dict[str, float]) -> float:
        """Of an epoch, from its validation scores. Higher is better."""
        return self.sign * scores[self.chosen_by]

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        raise NotImplementedError

    def keep(self, out: Tensor, batch: Data) -> tuple[Tensor, ...]:
        """What `score` needs of one batch."""
        return out, batch.y

    def score(self, *kept: Any, **options: Any) -> dict[str, float]:
        raise NotImplementedError


class Multilabel(Objective):
    chosen_by = "ap"

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        known = ~batch.y.isnan()
        return _mean_over_known(F.binary_cross_entropy_with_logits(out, batch.y.nan_to_num(), known.to(out)), known)

    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        return {"ap": scores.average_precision(out, y)}


class Regression(Objective):
    chosen_by, sign = "mae", -1

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        known = ~batch.y.isnan()
        return _mean_over_known(F.l1_loss(out * known, batch.y.nan_to_num()), known)

    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        return {"mae": scores.mean_absolute_error(out, y)}


class RelativeRegression(Regression):
    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        error = scores.mean_absolute_error(out, y)
        return {"mae": error, "relative_mae": error / y.abs().mean().item()}


class Chemistry(Objective):
    """QM9: trained and chosen by squared error, and scored by MAE over chemical accuracy."""

    chosen_by, sign = "mse", -1

    def __init__(self, target: str) -> None:
        self.names = list(CHEMICAL_ACCURACY) if target == "all" else [target]
        first = list(CHEMICAL_ACCURACY).index(self.names[0])
        self.columns = slice(first, first + len(self.names))

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        return F.mse_loss(out, batch.y[:, self.columns]) / 2

    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        y = y[:, self.columns]
        errors = map(scores.mean_absolute_error, out.T, y.T, strict=True)
        ratios = {name: error / CHEMICAL_ACCURACY[name] for name, error in zip(self.names, errors, strict=True)}
        return {"mse": F.mse_loss(out, y).item(), **ratios}


class RingClasses(Objective):
    chosen_by, last_epoch_counts = "accuracy", True

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        return F.cross_entropy(out, batch.y)

    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        return {"accuracy": (out.argmax(1) == y).double().mean().item()}


class Accuracy(Objective):
    """A class for each graph. Epochs rank as on nodes: by accuracy or `accuracy_less_brier`, then by the loss."""

    chosen_by = "accuracy"

    def __init__(self, with_brier: bool = False) -> None:
        self.with_brier = with_brier

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        return F.cross_entropy(out, batch.y.clamp(max=out.size(1) - 1))  # a test graph may be of an unseen class

    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        less_brier = float(accuracy_less_brier(out.T.unsqueeze(0), y.numpy()).mean())
        return {"less_brier": less_brier, "accuracy": (out.argmax(1) == y).double().mean().item()}

    def rank(self, scores: dict[str, float]) -> float:
        return scores["less_brier" if self.with_brier else "accuracy"] - 1e-9 * math.log1p(scores["loss"])


class ByMetric(Objective):
    """The usual loss for a kind of task. Epochs rank by any metric that `scores.OFFERED` has for it, then by the loss.

    A regression's errors count in units of each target's `spread`, so that none outweighs the others.
    """

    def __init__(self, kind: str, metric: str, spread: Tensor) -> None:
        self.kind, self.chosen_by, self.spread = kind, metric, spread
        self.sign = -1 if kind == "regression" else 1

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        if self.kind != "regression":
            return (Accuracy if self.kind == "class" else Multilabel)().loss(out, batch)
        known = ~batch.y.isnan()
        errors = (out - batch.y.nan_to_num()) * known / self.spread
        return _mean_over_known((errors.abs() if self.chosen_by == "mae" else errors.square()).mean(), known)

    def score(self, out: Tensor, y: Tensor) -> dict[str, float]:
        return {self.chosen_by: scores.measure(self.chosen_by, self.kind, out, y)}

    def rank(self, scores: dict[str, float]) -> float:
        return self.sign * scores[self.chosen_by] * (1 - self.sign * 1e-9 * math.log1p(scores["loss"]))


class NodeClasses(Objective):
    chosen_by = "f1"

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        """Class c weighs 1 − n_c / n within the batch. The floor keeps a batch of one class from giving 0 / 0."""
        weight = 1 - batch.y.bincount(minlength=out.size(1)) / len(out)
        return F.cross_entropy(out, batch.y, weight.clamp(min=1e-6))

    def keep(self, out: Tensor, batch: Data) -> tuple[Tensor, ...]:
        return out.argmax(1), batch.y

    def score(self, predicted: Tensor, y: Tensor) -> dict[str, float]:
        return {"f1": scores.macro_f1(predicted, y)}


class Links(Objective):
    chosen_by = "mrr_raw"

    def loss(self, out: Tensor, batch: Data) -> Tensor:
        """Each true pair meets two false ones with the same head, drawn afresh."""
        head, tail = pairs = batch.edge_label_index[:, batch.edge_label == 1]
        if not len(head):
            return 0 * out.sum()
        exists, true = scores.tails(pairs, batch.batch, batch.ptr)
        false = (exists & ~true).float().multinomial(2, replacement=True) + batch.ptr[batch.batch[head], None]
        others = torch.cat([tail, *false.T])
        logits = (out.index_select(0, head.repeat(3)) * out.index_select(0, others)).sum(1)
        return F.binary_cross_entropy_with_logits(logits, (torch.arange(len(others)) < len(head)).to(logits))

    def keep(self, out: Tensor, batch: Data) -> tuple[Tensor, ...]:
        return (scores.reciprocal_ranks(out, batch.edge_label_index[:, batch.edge_label == 1], batch.batch, batch.ptr),)

    def score(self, ranks: Tensor) -> dict[str, float]:
        return {f"mrr_{kind}": value for kind, value in zip(scores.MRR_KINDS, ranks.mean(0).tolist(), strict=True)}


BY_TASK = {"multilabel": Multilabel, "regression": Regression, "nodes": NodeClasses, "links": Links}
