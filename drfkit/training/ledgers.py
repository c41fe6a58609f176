"""The bookkeeping of a batch of runs on one graph: curves, each run's best epoch, and when it stops.

The best epoch has the best validation score, or mean of `accuracy_less_brier`, ties going to the lower validation loss.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..datasets import TEST, TRAIN, VAL

CURVE = ("train_loss", "val_loss", "val", "test")
TRAIN_LOSS, VAL_LOSS, VAL_SCORE, TEST_SCORE = range(len(CURVE))
LEAST_CHANCE = 1e-26
EPOCHS_UNSEEN = 16  # between two looks at a device


def accuracy_less_brier(scores: Tensor, y: np.ndarray) -> np.ndarray:
    """[R, n] for scores [R, classes, n]: 1 if the answer is right, less its Brier score Σ_c (p_c − [c = y])².

    It ranks models much as accuracy does, but one lucky node moves it less.
    """
    errors = kernels.softmax(scores).cpu().numpy() - (y == np.arange(scores.size(1))[:, None])
    return (scores.cpu().numpy().argmax(1) == y) - (errors * errors).sum(1)


class Labels:
    """The classes of a batch of runs, each with its own split, scored by accuracy."""

    sign = 1

    def __init__(self, y: np.ndarray, parts: np.ndarray, classes: int, device: torch.device) -> None:
        self.y, self.shape = y, (len(parts), classes, len(y))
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
        chance = (kernels.softmax(scores).cpu().numpy() * self.truth).sum(1)
        loss = -np.log(np.maximum(chance, LEAST_CHANCE))
        correct = (scores.cpu().numpy().argmax(1) == self.y) & np.isfinite(chance)
        with np.errstate(invalid="ignore"):  # there may be no test nodes
            losses = np.where(self.masks[:, :TEST], loss[:, None], 0).sum(-1) / self.sizes[:, :TEST]
            accuracies = (self.masks[:, VAL:] & correct[:, None]).sum(-1) / self.sizes[:, VAL:]
        return np.column_stack([losses, accuracies])


class Ledger:
    """Kept on the host, where a run that has stopped leaves the batch. `state` holds the tensors to save.

    `labels` are `Labels`, or for another task or metric `NodeTargets`.
    """

    def __init__(self, labels: Any, state: dict[str, Tensor], epochs: int, patience: int, with_brier: bool) -> None:
        count, self.labels, self.state = labels.shape[0], labels, state
        self.patience, self.with_brier, self.active, self.epoch = patience, with_brier, np.arange(count), 0
        self.curves = np.full((count, epochs, len(CURVE)), np.nan)
        self.length, self.best = np.zeros(count, int), np.zeros(count, int)
        self.record = np.tile([-np.inf, np.inf], (count, 1))  # the best validation score, and its loss
        self.scores = np.zeros(labels.shape, np.float32)
        self.saved = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in state.items()}

    @property
    def step(self) -> int | Tensor:
        """Adam's count."""
        return self.epoch + 1

    def note(self, scores: Tensor) -> None:
        active, labels = self.active, self.labels
        self.curves[active, self.epoch] = row = labels.measure(scores)
        value, loss, (top, least) = labels.sign * row[:, VAL_SCORE], row[:, VAL_LOSS], self.record[active].T
        if self.with_brier:
            value = (accuracy_less_brier(scores, labels.y) * labels.masks[:, VAL]).sum(-1)
        better = np.flatnonzero(np.isfinite(loss) & ((value > top) | ((value == top) & (loss < least))))
        if len(better):
            runs = active[better]
            self.best[runs], self.record[runs, 0], self.record[runs, 1] = self.epoch, value[better], loss[better]
            self.scores[runs] = scores.cpu().numpy()[better]
            for name, tensor in self.state.items():
                self.saved[name].view(len(self.best), -1)[runs] = tensor.reshape(len(active), -1)[better]
        self.length[active] = self.epoch = self.epoch + 1

    def going(self) -> np.ndarray:
        """The places in the batch of the runs that go on."""
        return np.flatnonzero(self.epoch - self.best[self.active] <= self.patience)

    def close(self) -> None:
        pass


class ResidentLedger(Ledger):
    """Kept on the device and changed in place, so that an epoch neither waits for it nor differs from the last.

    A run that has stopped stays in the batch, and is no longer noted.
    """

    MOVED = ("curves", "length", "best", "record", "scores")

    def __init__(self, labels: Any, state: dict[str, Tensor], epochs: int, patience: int, with_brier: bool) -> None:
        super().__init__(labels, state, epochs, patience, with_brier)
        arrays = {name: getattr(self, name) for name in self.MOVED} | {"now": np.zeros((), int)}
        arrays |= {name: getattr(labels, name) for name in ("y", "masks", "sizes", "truth")}
        self.held = {name: torch.tensor(array, device=labels.target.device) for name, array in arrays.items()}

    @property
    def step(self) -> Tensor:
        return self.held["now"] + 1.0

    def _alive(self) -> Tensor:
        return self.held["now"] - self.held["best"] <= self.patience

    def note(self, scores: Tensor) -> None:
        held, shares, alive = self.held, scores.softmax(1), self._alive()
        chance = (shares * held["truth"]).sum(1)
        correct = (scores.argmax(1) == held["y"]) & chance.isfinite()
        each = [
            -chance.clamp(min=LEAST_CHANCE).log(),
            correct,
            correct * 1.0 - (shares - held["truth"] * 1.0).square().sum(1),
        ]
        losses, accuracies, less_brier = (
            x[:, None].where(held["masks"], 0).double().sum(2) / held["sizes"] for x in each
        )
        held["curves"].index_copy_(1, held["now"][None], torch.cat([losses[:, :TEST], accuracies[:, VAL:]], 1)[:, None])
        value, loss, (top, least) = (
            (less_brier if self.with_brier else accuracies)[:, VAL],
            losses[:, VAL],
            held["record"].T,
        )
        better = alive & loss.isfinite() & ((value > top) | ((value == top) & (loss < least)))
        news = [(held["best"], held["now"]), (held["record"], torch.stack([value, loss], 1)), (held["scores"], scores)]
        for old, new in [*news, *zip(self.saved.values(), self.state.values(), strict=True)]:
            old.copy_(new.where(better.view(-1, *[1] * (old.dim() - 1)), old))
        held["length"] += alive
        held["now"] += 1

    def going(self) -> np.ndarray:
        self.epoch += 1
        return self.active if self.epoch % EPOCHS_UNSEEN or self._alive().any() else self.active[:0]

    def close(self) -> None:
        vars(self).update({name: self.held[name].cpu().numpy() for name in self.MOVED})
