"""The one training loop for full graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import checks, kernels, progress
from .ledgers import CURVE, TEST_SCORE, VAL_SCORE, Labels, Ledger, ResidentLedger
from .lockstep import LockstepModel
from .node_targets import NodeTargets
from .racing import hopeless
from .replay import replayed
from .task import NodeTask

REVISION = 1  # raise it when this loop's numerics change, and older records stop counting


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

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _set(self, **checked: Any) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Fit:
    """One run at the epoch that validation chose."""

    curve: np.ndarray  # [epochs, CURVE]
    best: int  # a row of the curve
    state: dict[str, Tensor]  # as a batch of one run
    scores: np.ndarray  # [outputs, n]
    sign: int = 1  # -1 if a lower score is better

    def __getitem__(self, column: str) -> float:
        return float(self.curve[self.best, CURVE.index(column)])

    @property
    def rank(self) -> tuple[float, float]:
        """Higher is better: the validation score, with ties going to the lower validation loss."""
        return self.sign * self["val"], -np.nan_to_num(self["val_loss"], nan=np.inf)

    @property
    def peak_test(self) -> float:
        return self.sign * float((self.sign * self.curve[:, TEST_SCORE]).max())


def fit(
    model: LockstepModel,
    inputs: Sequence[Any],
    task: NodeTask,
    seeds: Sequence[int],
    settings: Training,
    save: str = "",
    with_brier: bool = False,
    bars: Mapping[int, float] | None = None,
) -> list[Fit]:
    """Train run r on the split of seeds[r] with Adam, until its own patience ends, or it has no hope of its seed's bar.

    Only tensors whose names start with `save` are kept from the best epoch. With the Triton forms, a model that can
    stay resident has its epoch replayed as a CUDA graph, if the metric is accuracy. All seeds see the same classes.
    """
    parts, by_accuracy = np.stack([task.parts[seed] for seed in seeds]), task.metric == "accuracy"
    resident = by_accuracy and kernels.uses_triton(task.x) and model.make_resident()

    def batch(runs: Any) -> tuple[Sequence[Tensor], Labels | NodeTargets, dict[str, Tensor]]:
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        state = {name: tensor for name, tensor in model.state_dict().items() if name.startswith(save)}
        if not by_accuracy:
            return weights, NodeTargets(task, np.array(seeds)[runs].tolist()), state
        return weights, Labels(task.truth(seeds[0]), parts[runs], task.classes(seeds[0]), task.device), state

    weights, labels, state = batch(slice(None))
    kind = ResidentLedger if resident else Ledger
    ledger = kind(labels, state, settings.epochs, settings.patience or settings.epochs, with_brier and by_accuracy)
    paces = [model.pace(name) for name, weight in model.named_parameters() if weight.requires_grad]
    moments = [weight.new_zeros(2, *weight.shape) for weight in weights]
    shared: tuple[Any, ...] = ()

    @torch.enable_grad()
    def epoch() -> None:
        nonlocal shared
        scores = model.train().finish(*(shared or model.stem(*inputs)))
        ends, step = {scores: ledger.labels.gradient(scores)}, ledger.step
        if (penalty := model.penalty()) is not None:
            ends[penalty] = torch.ones_like(penalty)
        grads = torch.autograd.grad(list(ends), weights, list(ends.values()), materialize_grads=True)
        for weight, grad, moment, (rate, decay) in zip(weights, grads, moments, paces, strict=True):
            kernels.adam_step(weight, grad, moment, step, rate * settings.lr, decay * settings.weight_decay)
        stem = model.eval().stem(*inputs)
        with torch.no_grad():
            ledger.note(model.finish(*stem))
        shared = () if resident else stem  # a replay cannot reach back into the last one

    def has_hope(run: int, bar: float) -> bool:
        return not hopeless(labels.sign * ledger.curves[run, : ledger.epoch, VAL_SCORE], bar, settings.epochs)

    take_epoch = replayed(epoch, task.device) if resident else epoch
    with progress.counting_epochs("Training", settings.epochs):
        for _ in range(settings.epochs):
            take_epoch()
            progress.advance()
            going = ledger.going()
            if bars and not resident:  # there a run that stops saves nothing
                going = going[[has_hope(run, bars[seeds[run]]) for run in ledger.active[going]]]
            if not len(going):
                break
            if len(going) < len(ledger.active):
                model.keep(going)
                ledger.active, moments, shared = (
                    ledger.active[going],
                    [moment[:, going].contiguous() for moment in moments],
                    (),
                )
                weights, ledger.labels, ledger.state = batch(ledger.active)
    ledger.close()

    def of(run: int) -> Fit:
        alone = len(seeds) == 1
        state = (
            ledger.saved if alone else {name: tensor[run : run + 1].clone() for name, tensor in ledger.saved.items()}
        )
        curve, scores = ledger.curves[run, : ledger.length[run]].copy(), ledger.scores[run]
        if task.kind == "regression":
            centre, spread = task.target_scaling(seeds[run])[:, :, None]
            scores = scores * spread + centre
        return Fit(curve, int(ledger.best[run]), state, scores, labels.sign)

    return [of(run) for run in range(len(seeds))]
