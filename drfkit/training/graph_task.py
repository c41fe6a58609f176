"""A checked set of graphs with a label each, each seed's split, and one training run on it as a `Fit`."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from .. import checks
from ..datasets import GraphSet
from ..datasets.collect import collect
from ..datasets.splits import Kinship, Split, given_graphs, split_graphs
from ..kernels import Neighbourhoods
from ..storage import fingerprint
from .full_graph import CURVE, Fit, Training
from .mini_batch import Trainer
from .scores import METRICS
from .settings import BatchTraining
from .task import Task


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


def _kinship(data: Any) -> Kinship | None:
    if not isinstance(data, GraphSet) or data.smiles is None:
        return None
    members = np.asarray(data.indices())
    return Kinship(*(pd.factorize(np.array(keys, object)[members])[0] for keys in (data.smiles, data.scaffolds)))


class GraphTask(Task):
    unit = "graph"

    def __init__(
        self, data: Any, split: Split, seeds: int | Iterable[int], device: str | torch.device, metric: str | None = None
    ) -> None:
        self.device, graphs = checks.device(device), collect(data)
        self.seconds = 0.0  # of training, over all sittings if runs were resumed
        self.ids, self.names, self.schema = None, {}, None
        if isinstance(data, GraphSet):
            self.ids, self.schema = data.ids and [data.ids[number] for number in data.indices()], data.schema
            self.names = {"classes": data.class_names} if data.class_names else {}
        parts, kinship = graphs.tensors["part"].numpy(), _kinship(data)
        self._pose(
            graphs.tensors["y"].numpy().reshape(len(graphs), -1),
            graphs.task,
            metric,
            seeds,
            lambda seed: given_graphs(parts, split),
            lambda seed, strata: split_graphs(strata, parts, split, seed, kinship),
        )
        tensors = graphs.tensors | {"y": torch.from_numpy(self.targets)}
        self.graphs = GraphSet(graphs.name, self.kind, graphs.version, tensors)

    @functools.cached_property
    def key(self) -> str:
        """Of the data and the splits, for the names of checkpoints."""
        arrays = [*(tensor.numpy() for tensor in self.graphs.tensors.values()), *self.parts.values()]
        return fingerprint(*(array.tobytes() for array in arrays))

    def of_seed(self, seed: int) -> GraphSet:
        """With that seed's split and class numbers."""
        changed = {"y": torch.from_numpy(self.truth(seed)), "part": torch.from_numpy(self.parts[seed])}
        return GraphSet(self.graphs.name, self.kind, self.graphs.version, self.graphs.tensors | changed)

    def fit(
        self,
        build: Callable[[GraphSet], nn.Module],
        seed: int,
        settings: GraphTraining,
        neighbourhoods: Neighbourhoods | None = None,
        with_brier: bool = False,
        checkpoint: Path | None = None,
        prepare: Callable[[GraphSet], GraphSet] = lambda graphs: graphs,
        bar: float | None = None,
        annealed: bool = False,
    ) -> Fit:
        """Test scores go into the curve, for `peak_test`, and nowhere else.

        An `annealed` run takes all its epochs, while its rate falls along a cosine.
        """
        graphs, objective = self.of_seed(seed), self.objective(seed, with_brier)
        shared = {name: getattr(settings, name) for name in ("epochs", "lr", "weight_decay", "batch")}
        loop = BatchTraining(**shared, stop_after=settings.patience or 0, schedule="constant")
        loop = BatchTraining(**shared, schedule="cosine", warmup=settings.epochs // 20) if annealed else loop
        trainer = Trainer(build, prepare(graphs), objective, loop, seed, self.device, neighbourhoods)
        trainer.fit(checkpoint, watch_test=True, bar=bar)
        progress, scores = trainer.progress, trainer.predict(np.arange(len(graphs))).T.cpu().numpy()
        self.seconds += progress.seconds
        curve = np.array([[epoch[column] for column in CURVE] for epoch in progress.curve])
        return Fit(curve, progress.best_epoch - 1, progress.best_weights, scores, objective.sign)
