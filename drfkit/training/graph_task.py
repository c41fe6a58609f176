"""A checked set of graphs with a label each, each seed's split, and one training run on it as a `Fit`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from .. import checks
from ..datasets import TEST, TRAIN, VAL, GraphSet
from ..datasets.collect import collect
from ..datasets.splits import split_graphs
from ..kernels import Neighbourhoods
from ..models.settings import GraphSettings
from .full_graph import CURVE, Fit, Training
from .mini_batch import Trainer
from .objectives import METRICS, Objective
from .task import MAX_CLASSES


@dataclass(frozen=True)
class GraphTraining(Training):
    """`Training`, with the defaults for a set of graphs. They were settled on MUTAG and on generated graphs."""

    epochs: int = 200
    patience: int | None = 50
    lr: float = 3e-3
    weight_decay: float = 0.0
    dropout: float = 0.2
    batch: int = 64
    metric: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        metric = None if self.metric is None else checks.known("metric", self.metric, METRICS)
        self._set(batch=checks.whole("batch", self.batch), metric=metric)

    def for_trainer(self, **others: Any) -> GraphSettings:
        shared = {field.name: getattr(self, field.name) for field in fields(Training) if field.name != "patience"}
        return GraphSettings(**shared, batch=self.batch, stop_after=self.patience or 0, schedule="constant", **others)


class GraphTask:
    def __init__(
        self, data: Any, split: Any, seeds: int | Iterable[int], device: str | torch.device, metric: str | None = None
    ) -> None:
        self.device, self.graphs = checks.device(device), collect(data, regression=metric == "mae")
        self.seconds = 0.0  # of training, over all sittings if runs were resumed
        self.ids, classes = (data.ids, data.class_names) if isinstance(data, GraphSet) else (None, None)
        self.names = {"classes": classes} if classes else {}
        self.kind, self.y = self.graphs.task, self.graphs.tensors["y"].numpy()
        offered = [name for name, objective in METRICS.items() if objective.task == self.kind]
        self.metric = checks.known(f"metric for a task of the kind {self.kind!r},", metric or offered[0], offered)
        if self.kind == "class" and self.y.max() >= MAX_CLASSES:
            raise ValueError(
                f"An integer y holds class numbers below {MAX_CLASSES}, but one is {self.y.max()}. "
                "For a regression, pass metric='mae'."
            )
        if self.ids:  # a subset keeps its whole set's attributes
            self.ids = [self.ids[number] for number in data.indices()]
        strata = self.y if self.kind == "class" else np.where(np.isnan(self.y).all(1), -1, 0)
        given = self.graphs.tensors["part"].numpy()
        self.parts = {seed: split_graphs(strata, given, split, seed) for seed in checks.wholes("seeds", seeds, least=0)}
        for seed, part in self.parts.items():
            if self.kind == "class" and len(np.unique(self.y[part == TRAIN])) < 2:
                raise ValueError("The training graphs have only one class. A negative label means unlabelled.")
            if self.metric == "roc_auc" and (self.classes(seed) != 2 or len(np.unique(self.y[part == VAL])) != 2):
                raise ValueError("metric='roc_auc' needs two classes, and both among the validation graphs.")

    def _seen(self, seed: int) -> np.ndarray:
        return self.y[np.isin(self.parts[seed], (TRAIN, VAL))]

    def classes(self, seed: int) -> int:
        """The number of outputs. Not even this may depend on the test labels."""
        return int(self._seen(seed).max()) + 1 if self.kind == "class" else self.y.shape[1]

    def objective(self, by_merit: bool = False) -> Objective:
        return METRICS[self.metric](by_merit)

    def majority(self, seed: int) -> float:
        """The test score of one answer for all graphs: the largest class, or the median target."""
        seen, y = self._seen(seed), torch.from_numpy(self.y[self.parts[seed] == TEST])
        answer = np.bincount(seen) if self.kind == "class" else np.nanmedian(seen, 0)
        out = torch.from_numpy(answer).float().expand(len(y), -1)
        return self.objective().score(out, y)[self.metric] if len(y) else np.nan

    def fit(
        self,
        build: Callable[[GraphSet, GraphSettings], nn.Module],
        seed: int,
        settings: GraphSettings,
        neighbourhoods: Neighbourhoods | None = None,
        by_merit: bool = False,
        checkpoint: Path | None = None,
    ) -> Fit:
        """Test scores go into the curve, for `peak_test`, and nowhere else."""
        graphs = GraphSet(self.graphs.name, self.kind, self.graphs.version, dict(self.graphs.tensors))
        graphs.tensors["part"], objective = torch.from_numpy(self.parts[seed]), self.objective(by_merit)
        trainer = Trainer(build, graphs, settings, seed, self.device, objective, neighbourhoods)
        trainer.fit(checkpoint, watch_test=True)
        progress, scores = trainer.progress, trainer.predict(np.arange(len(graphs))).T.cpu().numpy()
        self.seconds += progress.seconds
        curve = np.array([[epoch[column] for column in CURVE] for epoch in progress.curve])
        return Fit(curve, progress.best_epoch - 1, progress.best_weights, scores, objective.sign)
