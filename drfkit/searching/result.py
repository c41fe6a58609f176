"""What `search` and `train` return."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .. import checks
from ..datasets import TEST, VAL
from ..datasets.graph_set import PARTS
from ..layers.saveable import Saveable
from ..mpnndrf.shortlist import Origin
from ..own.predictions import Answers
from ..training.full_graph import CURVE, Fit, Training
from ..training.task import Task
from .ensemble import Ensemble, mixed, validation_errors, weights_from
from .members import Member


class Outcome(NamedTuple):
    """One seed's members, their weights, and the scores [outputs, n] that they give together."""

    members: list[Member]
    weights: np.ndarray
    scores: np.ndarray
    combined: bool = False

    @classmethod
    def of_one(cls, members: list[Member], place: int) -> Outcome:
        return cls(members, np.eye(len(members))[place], members[place].fit.scores)

    @classmethod
    def of_best(cls, members: list[Member]) -> Outcome:
        return cls.of_one(members, max(range(len(members)), key=lambda place: members[place].fit.rank))

    @classmethod
    def of_ensemble(cls, members: list[Member], task: Task, seed: int) -> Outcome:
        """A member that diverged gets no weight."""
        scores, weights = np.stack([member.fit.scores for member in members]), np.zeros(len(members))
        sound = np.isfinite(scores).all((1, 2)) & np.isfinite([member.fit["val_loss"] for member in members])
        if not sound.any():
            return cls.of_best(members)
        weights[sound] = weights_from(validation_errors(task, seed, scores[sound]), seed)
        together = mixed(torch.from_numpy(scores[weights > 0]).mT, torch.from_numpy(weights[weights > 0]), task.kind)
        return cls(members, weights, together.T.numpy(), combined=True)

    @property
    def heaviest(self) -> Member:
        return self.members[self.weights.argmax()]

    def module(self, kind: str) -> Saveable:
        if not self.combined:
            return self.heaviest.module()
        places = np.argsort(-self.weights, kind="stable")[: np.count_nonzero(self.weights)]
        return Ensemble([self.members[place].module() for place in places], self.weights[places].tolist(), kind)


class SearchResult:
    """One trained model for each seed, which may be an ensemble.

    `runs` has a row a seed. `test` is the `metric` of what validation chose. `architecture` and `layers` are those of
    an ensemble's heaviest member. `peak_test` is that member's best test score in any epoch, or `test` if that is
    better: it flatters, and is there to compare with the paper. A column such as `test_roc_auc` has the same model's
    test score by another metric.
    `candidates` has a row for each member that was trained, with what validation saw of it and the weight that it got.
    """

    def __init__(self, task: Task, settings: Training, outcomes: dict[int, Outcome], method: str = "mpnndrf") -> None:
        self.method = method
        self.task, self.settings, self.metric, self._outcomes = task, settings, task.metric, outcomes
        self.runs = pd.DataFrame(map(self._run, outcomes))
        self.candidates = pd.DataFrame(
            {"seed": seed, "architecture": member.architecture, "origin": str(member.origin)}
            | {"val": member.fit["val"], "val_loss": member.fit["val_loss"], "chosen": member is outcome.heaviest}
            | {"weight": weight, "epochs": len(member.fit.curve)}
            for seed, outcome in outcomes.items()
            for member, weight in zip(outcome.members, outcome.weights, strict=True)
        )

    def _run(self, seed: int) -> dict[str, object]:
        task, outcome = self.task, self._outcomes[seed]
        member, fit = outcome.heaviest, outcome.heaviest.fit
        val, test = fit["val"], fit["test"]
        if outcome.combined:
            val, test = (task.score(task.metric, seed, outcome.scores, part) for part in (VAL, TEST))
        peak = fit.sign * max(fit.sign * fit.peak_test, fit.sign * test)
        others = {f"test_{other}": task.score(other, seed, outcome.scores) for other in task.shown_metrics()[1:]}
        row = {"seed": seed, "layers": member.layers, "architecture": member.architecture, "val": val, "test": test}
        return row | {"peak_test": peak, "majority": task.majority(seed)} | others

    @property
    def members(self) -> pd.DataFrame:
        """Each member that has any weight, its mean over the seeds, and what much weight suggests of the data."""
        rows = pd.DataFrame(
            {"member": f"searched x{member.layers}" if member.origin == Origin.SEARCHED else member.architecture}
            | {"weight": weight / len(self._outcomes), "suggests": member.suggests}
            for outcome in self._outcomes.values()
            for member, weight in zip(outcome.members, outcome.weights, strict=True)
            if weight
        )
        table = rows.groupby("member", as_index=False).agg({"weight": "sum", "suggests": "first"})
        return table.sort_values("weight", ascending=False, ignore_index=True)

    def _seed(self, seed: int | None) -> int:
        if seed is not None and checks.whole("seed", seed, least=0) not in self._outcomes:
            raise ValueError(f"No run has seed {seed}. The seeds are {list(self._outcomes)}.")
        return next(iter(self._outcomes)) if seed is None else seed

    def fit(self, seed: int | None = None) -> Fit:
        """The heaviest member's training. Here and below, the run is the first seed's unless one is named."""
        return self._outcomes[self._seed(seed)].heaviest.fit

    def curve(self, seed: int | None = None) -> pd.DataFrame:
        """The heaviest member's training, a row an epoch."""
        curve = self.fit(seed).curve
        return pd.DataFrame(curve, columns=CURVE, index=pd.RangeIndex(1, len(curve) + 1, name="epoch"))

    def scores(self, seed: int | None = None) -> np.ndarray:
        """[outputs, n]."""
        return self._outcomes[self._seed(seed)].scores

    def _scores(self, seed: int | None) -> tuple[Answers, Tensor]:
        return self.task.answers(self._seed(seed)), torch.from_numpy(self.scores(seed)).T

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
        model = self._outcomes[seed := self._seed(seed)].module(self.task.kind)
        model.names, model.schema, model.answers = dict(self.task.names), self.task.schema, self.task.answers(seed)
        return model.eval()

    @property
    def seconds(self) -> float:
        """On a set of graphs, the time that all trainings took, whether or not they were interrupted."""
        return getattr(self.task, "seconds", float("nan"))

    @functools.cached_property
    def model(self) -> Saveable:
        return self.model_of()

    def _tables(self) -> list[pd.DataFrame]:
        return (
            [self.runs, self.members] if any(outcome.combined for outcome in self._outcomes.values()) else [self.runs]
        )

    def __repr__(self) -> str:
        return "\n\n".join(table.to_string(index=False, float_format="{:.3f}".format) for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.to_html(index=False, float_format="{:.3f}".format) for table in self._tables())
