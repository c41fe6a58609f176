"""What a search returns."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .. import checks
from ..datasets.graph_set import PARTS
from ..models.mpnndrf import Saveable
from ..models.space import Architecture
from ..training.full_graph import CURVE, Fit
from .phases import Candidate, GraphPhases, NodePhases


class SearchResult:
    """One trained model for each seed.

    `runs` has a row a seed. `test` is the `metric` at the epoch and architecture that validation chose. `peak_test`
    is that architecture's best test score in any epoch: it flatters, and is there to compare with the paper.
    `candidates` has a row for each architecture that was retrained, with what validation saw of it.
    """

    def __init__(
        self,
        phases: NodePhases | GraphPhases,
        chosen: dict[int, tuple[Architecture, Fit]],
        tried: list[tuple[Any, ...]],
    ) -> None:
        self.settings, self.metric, self._chosen, task = phases.settings, phases.task.metric, chosen, phases.task
        self._phases, self.task = phases, task
        del phases.graphs  # the rewired graphs, which may take gigabytes
        self.candidates = pd.DataFrame(tried, columns=["seed", "architecture", "origin", "val", "val_loss", "chosen"])
        self.runs = pd.DataFrame(
            {"seed": seed, "layers": len(architecture.layers), "architecture": str(architecture)}
            | {"val": fit["val"], "test": fit["test"], "peak_test": fit.peak_test, "majority": task.majority(seed)}
            for seed, (architecture, fit) in self._chosen.items()
        )

    def _seed(self, seed: int | None) -> int:
        if seed is not None and checks.whole("seed", seed, least=0) not in self._chosen:
            raise ValueError(f"No run has seed {seed}. The seeds are {list(self._chosen)}.")
        return next(iter(self._chosen)) if seed is None else seed

    def fit(self, seed: int | None = None) -> Fit:
        """A run's training history and weights. Here and below, the run is the first seed's unless one is named."""
        return self._chosen[self._seed(seed)][1]

    def curve(self, seed: int | None = None) -> pd.DataFrame:
        """The chosen architecture's retraining, a row an epoch."""
        curve = self.fit(seed).curve
        return pd.DataFrame(curve, columns=CURVE, index=pd.RangeIndex(1, len(curve) + 1, name="epoch"))

    def predict_proba(self, seed: int | None = None) -> Tensor:
        """[n, classes], for every node of the graph or every graph of the set."""
        if self.task.kind == "regression":
            raise ValueError("A regression has no probabilities. Use predict().")
        scores = torch.from_numpy(self.fit(seed).scores).T
        return scores.softmax(1) if self.task.kind == "class" else scores.sigmoid()

    def predict(self, seed: int | None = None) -> Tensor:
        """A class for every node or graph, [n]. A regression or multilabel task gives [n, targets]."""
        scores, kind = torch.tensor(self.fit(seed).scores).T, self.task.kind
        return scores.argmax(1) if kind == "class" else scores if kind == "regression" else (scores > 0).long()

    def predictions(self, seed: int | None = None) -> pd.DataFrame:
        """A row for each node or graph: its id, the prediction, the known label, its part, and each probability."""
        task, predicted = self.task, self.predict(seed).numpy()
        table: dict[str, Any] = {"id": task.ids or range(len(predicted))}
        part = {"part": np.array([*PARTS, ""])[task.parts[self._seed(seed)]]}
        if task.kind != "class":
            several = [f" {column}" * (predicted.shape[1] > 1) for column in range(predicted.shape[1])]
            for name, values in (("predicted", predicted), ("label", task.y)):
                table |= {name + suffix: column for suffix, column in zip(several, values.T, strict=True)}
            return pd.DataFrame(table | part)
        names = task.names.get("classes") or range(task.y.max() + 1)
        words = np.array([*names, ""], object)
        shares = {
            f"p({name})": own
            for name, own in zip(names, self.predict_proba(seed).T.double().numpy().round(6), strict=False)
        }
        return pd.DataFrame(
            table | {"predicted": words[predicted], "label": words[task.y.clip(min=-1)]} | part | shares
        )

    def model_of(self, seed: int | None = None) -> Saveable:
        """A run's trained module, on the CPU and in evaluation mode."""
        architecture, fit = self._chosen[seed := self._seed(seed)]
        model = self._phases.module(Candidate(seed, architecture), fit)
        model.names = dict(self.task.names)
        return model.eval()

    @property
    def seconds(self) -> float:
        """On a set of graphs, the time that all trainings took, whether or not they were interrupted."""
        return getattr(self.task, "seconds", float("nan"))

    @functools.cached_property
    def model(self) -> Saveable:
        return self.model_of()

    def __repr__(self) -> str:
        return self.runs.to_string(index=False, float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        return self.runs.to_html(index=False, float_format="{:.3f}".format)
