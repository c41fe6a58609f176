"""The one training loop for batches of graphs, whatever the target."""

import copy
import errno
import io
import itertools
import math
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data

from .. import kernels
from ..datasets import GraphSet
from ..datasets.added_nodes import WithAddedNodes, as_given
from ..drew.shells import HopShells
from ..kernels import Neighbourhoods
from ..progress import advance, counting_epochs, say
from ..storage import atomic
from .objectives import Objective
from .optimisers import optimiser_for
from .racing import hopeless
from .resident import ReplayedSteps, ResidentGraphs
from .seeding import seeded
from .settings import BatchTraining

REVISION = 1  # raise it when this loop's numerics change, and older records stop counting

LEAST_RATE = 1e-5  # of the plateau schedule
SETTLING_STEPS = 100
CHECKPOINT_SECONDS = 2  # of training between two checkpoints
QUICK_SAVE = 0.04  # seconds; if a save takes longer, so does the wait for the next
CHATTY_SECONDS = 5  # epochs that take longer are announced


@dataclass
class Progress:
    """With the model, optimiser and scheduler, all that an epoch hands to the next."""

    epoch: int = 0
    best_epoch: int = 0
    best_score: float = -math.inf
    best_weights: dict[str, Any] = field(default_factory=dict)
    curve: list[dict[str, float]] = field(default_factory=list)
    seconds: float = 0.0


class Trainer:
    """Trains one model. Each epoch seeds its own random numbers, so a resumed run equals an undisturbed one."""

    def __init__(
        self,
        build: Callable[[GraphSet], nn.Module],
        graphs: GraphSet,
        objective: Objective,
        settings: BatchTraining,
        seed: int,
        device: torch.device,
        neighbourhoods: Neighbourhoods | None = None,
    ) -> None:
        """`build(graphs)` gives a model that maps a batch to outputs, and says in `hops` how many shells it needs."""
        self.settings, self.seed, self.device, self.progress = settings, seed, device, Progress()
        self.graphs, self.splits, self.objective, self.neighbourhoods = graphs, graphs.splits, objective, neighbourhoods
        with seeded(seed):
            model: Any = build(graphs).to(device)
            self.model = model
            steps_alike = settings.optimiser == "adam" and settings.accumulate == 1
            stays = steps_alike and getattr(self.model, "can_stay", False) and not isinstance(graphs, WithAddedNodes)
            stays = stays and kernels.uses_triton(next(self.model.parameters()))
            self.resident = ResidentGraphs(graphs, self.model.hops, device) if stays else None
            with torch.no_grad():  # gives lazy layers their weights
                self.model.eval()(next(self.batches(self.splits["train"].numpy()[:1])))
        self.optimiser = optimiser_for(self.model, settings)
        self.replays = ReplayedSteps(self.resident, self.optimiser) if self.resident else None
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, factor=0.5, patience=settings.plateau, min_lr=LEAST_RATE
        )

    def batches(self, graphs: np.ndarray) -> Iterator[Data]:
        """On the host, searching a batch for its shells costs less than storing and collating them."""
        if self.resident:
            yield from itertools.starmap(self.resident.join, self.resident.batches(graphs, self.settings.batch))
            return
        for first in range(0, len(graphs), self.settings.batch):
            batch = self.graphs.batch(members := graphs[first : first + self.settings.batch])
            if self.neighbourhoods:
                batch.neighbourhoods = self.neighbourhoods.take(members)
            yield (HopShells(self.model.hops)(batch) if self.model.hops else batch).to(self.device)

    def _step(self, batch: Data, update: bool = True) -> torch.Tensor:
        loss = self.objective.loss(self.model(batch), as_given(batch))
        if (penalty := getattr(self.model, "penalty", None)) is not None:
            loss = loss + penalty
        loss.backward()
        if update:
            self.optimiser.update(self.settings.clip)
        return loss.detach()

    def _losses(self, order: np.ndarray) -> Iterator[float]:
        settings = self.settings
        if self.replays:
            yield self.replays.epoch(self._step, order, settings.batch)
            return
        for step, batch in enumerate(self.batches(order), start=1):
            yield self._step(batch, step % settings.accumulate == 0 or step * settings.batch >= len(order)).item()

    @torch.enable_grad()
    def _train_epoch(self, epoch: int) -> float:
        settings, losses = self.settings, []
        if settings.schedule == "cosine":
            ramp = (epoch - 1 - settings.warmup) / max(1, settings.epochs - settings.warmup)
            share = epoch / (settings.warmup + 1) if ramp < 0 else (1 + math.cos(math.pi * ramp)) / 2
            self.optimiser.param_groups[0]["lr"] = settings.lr * share
        order = np.random.default_rng([self.seed, epoch]).permutation(self.splits["train"].numpy())
        order = order[: settings.train_graphs or None]
        self.model.train()
        with seeded(self.seed, epoch), kernels.workspace(self), kernels.without_denormals():
            for loss in self._losses(order):
                if not math.isfinite(loss):
                    raise ValueError(f"Training diverged in epoch {epoch}: the loss is {loss}. Try a lower lr.")
                losses.append(loss)
                advance(0)
        return float(np.mean(losses))

    @torch.no_grad()
    def evaluate(self, split: str) -> dict[str, float]:
        if not len(self.splits[split]):
            return dict.fromkeys(("loss", self.objective.chosen_by), math.nan)
        kept, loss = [], torch.zeros((), dtype=torch.double, device=self.device)
        self.model.eval()
        with seeded(self.seed), kernels.workspace(self):  # the loss on links draws its false pairs
            for batch in self.batches(self.splits[split].numpy()):
                out, given = self.model(batch), as_given(batch)
                loss += self.objective.loss(out, given).double() * (len(batch.ptr) - 1)
                kept.append(self.objective.keep(out, given))
        parts = (torch.cat(part).cpu() for part in zip(*kept, strict=True))
        return {"loss": loss.item() / len(self.splits[split])} | self.objective.score(*parts)

    @torch.no_grad()
    def predict(self, graphs: np.ndarray) -> torch.Tensor:
        return torch.cat([self.model.eval()(batch) for batch in self.batches(graphs)])

    @torch.no_grad()
    def _settle_norms(self) -> None:
        """Let batch norm's running statistics catch up with the final weights.

        RingTransfer's five graphs leave some features with almost no variance, and there a lag of a few steps turns
        a model that fits perfectly into one that guesses.
        """
        self.model.train()
        order = np.random.default_rng(self.seed).choice(
            self.splits["train"].numpy(), SETTLING_STEPS * self.settings.batch
        )
        for batch in self.batches(order):
            self.model(batch)

    def _epoch(self, watch_test: bool) -> None:
        progress, settings, start = self.progress, self.settings, time.perf_counter()
        progress.epoch = epoch = progress.epoch + 1
        train_loss = self._train_epoch(epoch)
        if epoch == settings.epochs and self.objective.last_epoch_counts:  # no validation guards the last epoch
            self._settle_norms()
        if epoch in (1, settings.epochs) or epoch % settings.validate_every == 0:
            scores, name = self.evaluate("val"), self.objective.chosen_by
            if settings.schedule == "plateau":
                self.plateau.step(scores["loss"])
            value, rank = scores[name], self.objective.rank(scores)
            progress.curve.append({"epoch": epoch, "train_loss": train_loss, "val_loss": scores["loss"], "val": value})
            if watch_test:
                progress.curve[-1]["test"] = self.evaluate("test")[name]
            if self.objective.last_epoch_counts or not progress.best_epoch or rank > progress.best_score:
                progress.best_epoch, progress.best_score = epoch, rank
                progress.best_weights = copy.deepcopy(self.model.state_dict())
        progress.seconds += (taken := time.perf_counter() - start)
        advance()
        if taken > CHATTY_SECONDS:
            latest = progress.curve[-1]["val"]
            say(f"  epoch {epoch}/{settings.epochs}: loss {train_loss:.4f}, validation {latest:.4f}, {taken:.0f} s")

    def _parts(self) -> dict[str, Any]:
        return {"model": self.model, "optimiser": self.optimiser, "plateau": self.plateau}

    def _save(self, checkpoint: Path) -> None:
        states = {name: part.state_dict() for name, part in self._parts().items()}
        torch.save(states | {"progress": vars(self.progress)}, content := io.BytesIO())
        try:
            with atomic(checkpoint) as temporary:
                temporary.write_bytes(content.getbuffer())  # torch's own writer does not say why it fails
        except OSError as error:
            cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror
            raise ValueError(
                f"Could not write {checkpoint}: {cause}. The run resumes from its last checkpoint."
            ) from error

    def _resume(self, checkpoint: Path) -> None:
        try:
            saved = torch.load(checkpoint, map_location=self.device, weights_only=True)
        except RuntimeError, OSError, EOFError, pickle.UnpicklingError:
            warnings.warn(f"The checkpoint {checkpoint} is damaged, so the run starts again.", stacklevel=2)
            return
        self.progress = Progress(**saved["progress"])
        for name, part in self._parts().items():
            part.load_state_dict(saved[name])

    def fit(
        self, checkpoint: Path | None = None, watch_test: bool = False, bar: float | None = None
    ) -> dict[str, float]:
        """Train, go back to the epoch that validation chose, and test it. `watch_test` tests every epoch.

        Training also ends when it has no hope of reaching `bar`, a validation score times the objective's sign.
        """
        if checkpoint and checkpoint.exists():
            self._resume(checkpoint)
        progress, settings = self.progress, self.settings
        due = 0.0

        def unfinished() -> bool:
            if bar is not None:
                scores = self.objective.sign * np.array([epoch["val"] for epoch in progress.curve])
                if hopeless(scores, bar, settings.epochs):
                    return False
            return progress.epoch < min(settings.epochs, progress.best_epoch + (settings.stop_after or math.inf))

        with counting_epochs("Training", settings.epochs, progress.epoch):
            while unfinished():
                self._epoch(watch_test)
                if checkpoint and (progress.seconds >= due or not unfinished()):
                    start = time.perf_counter()
                    self._save(checkpoint)
                    due = progress.seconds + CHECKPOINT_SECONDS * max(1, (time.perf_counter() - start) / QUICK_SAVE)
        self.model.load_state_dict(progress.best_weights)
        return self.evaluate("test")
