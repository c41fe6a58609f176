"""The one training loop for full graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import checks, kernels
from ..datasets import TEST, TRAIN, VAL
from ..models.batch import Batch
from .task import NodeTask

CURVE = ("train_loss", "val_loss", "val", "test")
TRAIN_LOSS, VAL_LOSS, VAL_ACCURACY, TEST_ACCURACY = range(len(CURVE))


@dataclass(frozen=True)
class Training:
    """Settings that every model shares. The defaults are the released program's."""

    epochs: int = 500
    patience: int | None = 100
    lr: float = 0.01
    weight_decay: float = 5e-4
    hidden: int = 64
    dropout: float = 0.5

    def __post_init__(self) -> None:
        self._set(
            epochs=checks.whole("epochs", self.epochs),
            patience=None if self.patience is None else checks.whole("patience", self.patience),
            lr=checks.number("lr", self.lr, positive=True),
            weight_decay=checks.number("weight_decay", self.weight_decay),
            hidden=checks.whole("hidden", self.hidden),
            dropout=checks.number("dropout", self.dropout, below=1),
        )

    def _set(self, **checked: Any) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Fit:
    """One run at the epoch that validation chose."""

    curve: np.ndarray  # [epochs, CURVE]
    best: int  # a row of the curve
    state: dict[str, Tensor]  # as a batch of one run
    scores: np.ndarray  # [classes, n]
    sign: int = 1  # -1 if a lower score is better

    def __getitem__(self, column: str) -> float:
        return float(self.curve[self.best, CURVE.index(column)])

    @property
    def rank(self) -> tuple[float, float]:
        """Higher is better: the validation score, with ties going to the lower validation loss."""
        return self.sign * self["val"], -np.nan_to_num(self["val_loss"], nan=np.inf)

    @property
    def peak_test(self) -> float:
        return self.sign * float((self.sign * self.curve[:, TEST_ACCURACY]).max())


def merits(scores: Tensor, y: np.ndarray) -> np.ndarray:
    """[R, n] for scores [R, classes, n]: 1 if the answer is right, less its Brier score Σ_c (p_c − [c = y])².

    It ranks models much as accuracy does, but one lucky node moves it less.
    """
    errors = kernels.softmax(scores).cpu().numpy() - (y == np.arange(scores.size(1))[:, None])
    return (scores.cpu().numpy().argmax(1) == y) - (errors * errors).sum(1)


class _Labels:
    """The labels of a batch of runs, each with its own split."""

    def __init__(self, y: np.ndarray, parts: np.ndarray, classes: int, device: torch.device) -> None:
        self.y = y
        self.masks = parts[:, None] == np.array([[TRAIN], [VAL], [TEST]])  # [R, 3, n]
        self.sizes = self.masks.sum(-1)
        self.truth = y == np.arange(classes)[:, None]  # [classes, n]
        train = self.masks[:, None, TRAIN]
        self.target = torch.tensor(self.truth & train, dtype=torch.float32, device=device)
        self.weight = torch.tensor(train / train.sum(-1, keepdims=True), dtype=torch.float32, device=device)

    def gradient(self, scores: Tensor) -> Tensor:
        """Of Eq. 27, the mean cross entropy over the training nodes."""
        return (kernels.softmax(scores.detach()) - self.target) * self.weight

    def measure(self, scores: Tensor) -> np.ndarray:
        """[R, CURVE]. Each entry is summed along its own row, so it does not depend on the batch."""
        own = (kernels.softmax(scores).cpu().numpy() * self.truth).sum(1)
        loss = -np.log(np.maximum(own, 1e-26))
        correct = (scores.cpu().numpy().argmax(1) == self.y) & np.isfinite(own)
        with np.errstate(invalid="ignore"):  # there may be no test nodes
            losses = np.where(self.masks[:, :TEST], loss[:, None], 0).sum(-1) / self.sizes[:, :TEST]
            accuracies = (self.masks[:, VAL:] & correct[:, None]).sum(-1) / self.sizes[:, VAL:]
        return np.column_stack([losses, accuracies])


def fit(
    model: Batch,
    inputs: Sequence[Any],
    task: NodeTask,
    seeds: Sequence[int],
    settings: Training,
    save: str = "",
    by_merit: bool = False,
) -> list[Fit]:
    """Train run r on the split of seeds[r] with Adam. A run leaves the batch when its own patience ends.

    The best epoch has the highest validation accuracy, or mean of `merits`, ties going to the lower validation
    loss. Only tensors whose names start with `save` are kept from the best epoch.
    """
    count, classes = len(seeds), task.classes(seeds[0])
    parts = np.stack([task.parts[seed] for seed in seeds])
    labels = _Labels(task.y, parts, classes, task.device)
    active = np.arange(count)
    curves = np.full((count, settings.epochs, len(CURVE)), np.nan)
    length, best = np.zeros(count, int), np.zeros(count, int)
    record = np.tile([-np.inf, np.inf], (count, 1))  # the best validation score, and its loss
    best_scores = np.zeros((count, classes, len(task.y)), np.float32)

    def tensors() -> tuple[Sequence[Tensor], dict[str, Tensor]]:
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        return weights, {name: tensor for name, tensor in model.state_dict().items() if name.startswith(save)}

    weights, state = tensors()
    paces = [model.pace(name) for name, weight in model.named_parameters() if weight.requires_grad]
    moments = [weight.new_zeros(2, *weight.shape) for weight in weights]
    saved = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in state.items()}
    with torch.enable_grad():
        shared = model.stem(*inputs)
        for epoch in range(settings.epochs):
            scores = model.train().finish(*shared)
            ends = {scores: labels.gradient(scores)}
            if (penalty := model.penalty()) is not None:
                ends[penalty] = torch.ones_like(penalty)
            grads = torch.autograd.grad(list(ends), weights, list(ends.values()), materialize_grads=True)
            for weight, grad, moment, (rate, decay) in zip(weights, grads, moments, paces, strict=True):
                kernels.adam_step(weight, grad, moment, epoch + 1, rate * settings.lr, decay * settings.weight_decay)

            shared = model.eval().stem(*inputs)
            with torch.no_grad():
                scores = model.finish(*shared)
            curves[active, epoch] = row = labels.measure(scores)
            length[active] = epoch + 1
            (value, loss), (top, least) = row[:, [VAL_ACCURACY, VAL_LOSS]].T, record[active].T
            if by_merit:
                value = (merits(scores, task.y) * labels.masks[:, VAL]).sum(-1)
            better = np.flatnonzero(np.isfinite(loss) & ((value > top) | ((value == top) & (loss < least))))
            if len(better):
                runs = active[better]
                best[runs], record[runs, 0], record[runs, 1] = epoch, value[better], loss[better]
                best_scores[runs] = scores.cpu().numpy()[better]
                for name, tensor in state.items():
                    saved[name].view(count, -1)[runs] = tensor.reshape(len(active), -1)[better]

            going = np.flatnonzero(epoch - best[active] < (settings.patience or settings.epochs))
            if not len(going):
                break
            if len(going) < len(active):
                model.keep(going)
                active, moments = active[going], [moment[:, going].contiguous() for moment in moments]
                labels = _Labels(task.y, parts[active], classes, task.device)
                (weights, state), shared = tensors(), model.stem(*inputs)

    def own(run: int) -> dict[str, Tensor]:
        return saved if count == 1 else {name: tensor[run : run + 1].clone() for name, tensor in saved.items()}

    return [Fit(curves[run, : length[run]].copy(), int(best[run]), own(run), best_scores[run]) for run in range(count)]
