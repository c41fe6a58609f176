"""What is to be learned: checked labels, their kind, the metric, and each seed's split."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from .. import checks, graphs
from ..datasets import TEST, TRAIN, VAL, split_nodes
from ..datasets.graph_set import PARTS
from ..datasets.scaling import scaled_features
from ..datasets.splits import Split, given_nodes
from ..datasets.targets import MAX_CLASSES, as_targets, kind_of_labels, labels_of_nodes
from ..own.predictions import Answers
from ..own.schema import Schema
from .objectives import Accuracy, ByMetric, Objective
from .scores import METRICS, OFFERED, measure


class Task:
    """What nodes and graphs have in common. Nothing here that reaches a model depends on a test label.

    `targets` has class numbers [n], or for the other kinds [n, targets] with NaN where unknown. `y` [n] is what splits
    stratify by: the class, or else 0, and -1 for a row without a label.
    """

    unit: str
    device: torch.device
    ids: list[str] | None
    names: dict[str, list[str]]
    schema: Schema | None

    def _pose(
        self,
        labels: np.ndarray,
        kind: str,
        metric: str | None,
        seeds: int | Iterable[int],
        given: Callable[[int], np.ndarray | None],
        split: Callable[[int, np.ndarray], np.ndarray],
    ) -> None:
        """`labels` are [n, targets], and `kind` is "" if the data does not say it."""
        seeds, metric = checks.wholes("seeds", seeds, least=0), metric and checks.known("metric", metric, METRICS)
        if metric in OFFERED["regression"]:
            labels, kind = self._as_quantities(labels, kind), "regression"
        elif not kind:
            untested = (labels if (part := given(seed)) is None else labels[part != TEST] for seed in seeds)
            kind, *others = sorted({kind_of_labels(rows) for rows in untested})
            if others:
                raise ValueError("The labels are classes in one of the given splits, and a quantity in another.")
            if labels.dtype.kind == "i" and kind == "regression" and labels.shape[1] == 1:
                labels = np.where(labels >= 0, labels, np.nan)
        self.kind, self.targets = kind, as_targets(labels, kind)
        self.metric = checks.known(
            f"metric for a task of the kind {kind!r},", metric or OFFERED[kind][0], OFFERED[kind]
        )
        self.y = self.targets if kind == "class" else np.where(np.isnan(self.targets).all(1), -1, 0)
        if not (self.y >= 0).any():
            why = self.schema and self.schema.why_unlabelled()
            raise ValueError(f"The data has no labels. {why or 'Every y is negative or NaN, which means unlabelled.'}")
        self.parts = {seed: split(seed, self.y) for seed in seeds}
        for seed in seeds:
            self._check_classes(seed) if kind == "class" else self._check_targets(seed)

    def _as_quantities(self, labels: np.ndarray, kind: str) -> np.ndarray:
        """Labels that were read as classes stand for the numbers in their names."""
        if self.schema and kind in ("class", "multilabel"):
            labels, self.schema = self.schema.as_quantities(labels, self.names.pop("classes", []))
        elif kind == "class":
            labels = np.where(labels >= 0, labels, np.nan)
        return labels

    def _check_classes(self, seed: int) -> None:
        part = self.parts[seed]
        if len(np.unique(self.y[part == TRAIN])) < 2:
            raise ValueError(
                f"The training {self.unit}s have only one class. An empty or negative label means unlabelled, so the "
                "other class needs a label of its own."
            )
        if self.classes(seed) > MAX_CLASSES:
            raise ValueError(f"There are over {MAX_CLASSES} classes. For a regression, pass metric='rmse' or 'mae'.")
        if self.metric in ("roc_auc", "ap") and len(np.unique(self.y[part == VAL])) < 2:
            raise ValueError(f"metric={self.metric!r} needs two classes among the validation {self.unit}s.")

    def _check_targets(self, seed: int) -> None:
        names = np.array(self.answers(seed).targets)
        rows = [self.targets[self.parts[seed] == part] for part in (TRAIN, VAL, TEST)]
        if (unknown := np.isnan(rows[TRAIN]).all(0)).any():
            raise ValueError(f"The target {names[unknown][0]} has no value among the training {self.unit}s.")
        if self.kind == "regression" and (np.nanmax(rows[TRAIN], 0) == np.nanmin(rows[TRAIN], 0)).all():
            raise ValueError(f"The target {names[0]} has only one value among the training {self.unit}s.")
        for part, values in enumerate(rows if self.kind == "multilabel" else ()):
            flat = ~((values == 0).any(0) & (values == 1).any(0))
            if flat.all() and part != TEST:
                raise ValueError(f"No target has both classes, 0 and 1, in the {PARTS[part]} part.")
            if flat.any() and len(values):
                effect = "cannot be learned" if part == TRAIN else "is left out of that part's mean score"
                message = f"A target with only one class in the {PARTS[part]} part {effect}: {', '.join(names[flat])}."
                warnings.warn(message, stacklevel=2)

    def _seen(self, seed: int) -> np.ndarray:
        return np.isin(self.parts[seed], (TRAIN, VAL))

    def class_numbers(self, seed: int) -> tuple[int, ...]:
        """The classes that a model has an output for: those of training and validation."""
        return tuple(np.unique(self.y[self._seen(seed)]).tolist()) if self.kind == "class" else ()

    def classes(self, seed: int) -> int:
        """The number of outputs."""
        return len(self.class_numbers(seed)) or self.targets.shape[1]

    def truth(self, seed: int) -> np.ndarray:
        """`targets`, with each class as its output's place. A class without one gets the place after the last."""
        if self.kind != "class":
            return self.targets
        numbers = self.class_numbers(seed)
        return np.select([self.y < 0, np.isin(self.y, numbers)], [-1, np.searchsorted(numbers, self.y)], len(numbers))

    def target_scaling(self, seed: int) -> np.ndarray:
        """[centre, spread] of each output: a regression's on the training rows, and otherwise 0 and 1."""
        if self.kind != "regression":
            return np.array([[0], [1]], np.float32).repeat(self.classes(seed), axis=1)
        known = self.targets[self.parts[seed] == TRAIN].astype(np.float64)
        spread = np.nanstd(known, 0)
        return np.stack([np.nanmean(known, 0), np.where(spread > 0, spread, 1)]).astype(np.float32)

    def answers(self, seed: int) -> Answers:
        if self.kind == "class":
            return Answers("class", classes=self.class_numbers(seed))
        named = [column.name for column in self.schema.targets] if self.schema else []
        return Answers(self.kind, targets=tuple(named or map(str, range(self.targets.shape[1]))))

    def objective(self, seed: int | None = None, with_brier: bool = False) -> Objective:
        """By default the first seed's."""
        if self.metric == "accuracy":
            return Accuracy(with_brier)
        _, spread = self.target_scaling(next(iter(self.parts)) if seed is None else seed)
        return ByMetric(self.kind, self.metric, torch.from_numpy(spread).to(self.device))

    def shown_metrics(self) -> list[str]:
        """The metric, and any that a reader needs beside it."""
        two = all(self.classes(seed) == 2 for seed in self.parts)
        others = OFFERED[self.kind][: 1 if self.kind == "class" and not two else 2]
        return list(dict.fromkeys([self.metric, *others]))

    def score(self, metric: str, seed: int, scores: np.ndarray, part: int = TEST) -> float:
        """Of a model's scores [outputs, n]."""
        rows = self.parts[seed] == part
        return measure(metric, self.kind, torch.from_numpy(scores.T[rows]), torch.from_numpy(self.truth(seed)[rows]))

    def majority(self, seed: int, metric: str | None = None) -> float:
        """The test score of one answer for all: the largest class, or the targets' median, or for RMSE their mean."""
        seen, metric = self.truth(seed)[self._seen(seed)], metric or self.metric
        if self.kind == "class":
            answer = np.bincount(seen)
        else:
            answer = (np.nanmean if metric == "rmse" else np.nanmedian)(seen, 0) - 0.5 * (self.kind == "multilabel")
        return self.score(metric, seed, answer.astype(np.float32)[:, None].repeat(len(self.y), axis=1))


class NodeTask(Task):
    unit = "node"

    def __init__(
        self,
        data: Data,
        split: Split,
        seeds: int | Iterable[int],
        device: str | torch.device,
        metric: str | None = None,
    ) -> None:
        if not isinstance(data, Data):
            raise ValueError(f"data must be one PyG Data object, not {type(data).__name__}.")
        self.device, (x, self.scaling) = checks.device(device), scaled_features(data)
        self.x = checks.features(x.to(self.device))
        self.ids, self.schema = getattr(data, "node_ids", None), Schema.of(data)
        named = {"classes": "class_names", "features": "feature_names"}
        self.names = {key: list(map(str, data[name])) for key, name in named.items() if name in data}
        if data.num_nodes != len(self.x):
            raise ValueError(f"The node features x have {len(self.x)} rows, but the graph has {data.num_nodes} nodes.")
        self.edge_index = graphs.undirected(data.edge_index, len(self.x)).to(self.device)
        labels = labels_of_nodes(data)
        self._pose(
            labels,
            self.schema.kind_of(labels) if self.schema else "",
            metric,
            seeds,
            lambda seed: given_nodes(data, split, seed),
            lambda seed, strata: split_nodes(data, split, seed, strata),
        )
        self._prepared: dict[Any, Any] = {}

    def scalings(self, seed: int) -> dict[str, Any]:
        """What a trained model has to remember of the features' scale and the targets'."""
        of_targets = self.target_scaling(seed).tolist() if self.kind == "regression" else None
        return {"scaling": self.scaling, "target_scaling": of_targets}

    def prepared(self, prepare: Callable[[torch.Tensor, int], Any]) -> Any:
        """A model's own form of the graph, made once."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self.edge_index, len(self.x))
        return self._prepared[prepare]
