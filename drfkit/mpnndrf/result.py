"""What a search returns."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .. import checks
from ..datasets.graph_set import PARTS
from ..own.predictions import Answers
from ..training.full_graph import CURVE, Fit
from .model import Saveable
from .phases import Candidate, GraphPhases, NodePhases
from .space import Architecture


class SearchResult:
    """One trained model for each seed.

    `runs` has a row a seed. `test` is the `metric` at the epoch and architecture that validation chose. `peak_test`
    is that architecture's best test score in any epoch: it flatters, and is there to compare with the paper. A column
    such as `test_roc_auc` has that same model's test score by another metric.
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
            | {f"test_{other}": task.test_score(other, seed, fit.scores) for other in task.shown_metrics()[1:]}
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

    def _scores(self, seed: int | None) -> tuple[Answers, Tensor]:
        return self.task.answers(self._seed(seed)), torch.from_numpy(self.fit(seed).scores).T

    def predict_proba(self, seed: int | None = None) -> Tensor:
        """[n, classes] or [n, targets], for every node of the graph or every graph of the set."""
        answers, scores = self._scores(seed)
        return answers.probabilities(answers.by_class_number(scores))

    def predict(self, seed: int | None = None) -> Tensor:
        """A class for every node or graph, [n]. A regression or multilabel task gives [n, targets]."""
        answers, scores = self._scores(seed)
        return answers.predict(scores)

    def predictions(self, seed: int | None = None) -> pd.DataFrame:
        """A row for each node or graph: its id, the prediction, the known label, its part, and each probability."""
        (answers, scores), task = self._scores(seed), self.task
        part = np.array([*PARTS, ""])[task.parts[self._seed(seed)]]
        return answers.table(scores, task.ids, task.names.get("classes"), task.schema, task.targets, part=part)

    def model_of(self, seed: int | None = None) -> Saveable:
        """A run's trained module, on the CPU and in evaluation mode."""
        architecture, fit = self._chosen[seed := self._seed(seed)]
        model = self._phases.module(Candidate(seed, architecture), fit)
        model.names, model.schema, model.answers = dict(self.task.names), self.task.schema, self.task.answers(seed)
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
