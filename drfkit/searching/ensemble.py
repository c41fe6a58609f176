"""Weights for the members, from their validation errors, and the model that mixes their answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from ..datasets import VAL
from ..layers.saveable import OnOneGraph, Saveable, untrained
from ..training.task import Task

SAMPLES, PICKS = 50, 20
LEAST_WEIGHT = 0.02  # a member with less is not worth its time at prediction


def validation_errors(task: Task, seed: int, scores: np.ndarray) -> np.ndarray:
    """[members, validation rows, outputs], from scores [members, outputs, n]. Their squares sum to the Brier score.

    A regression's are in units of each target's spread. An unknown target has none.
    """
    rows = task.parts[seed] == VAL
    out, truth = torch.from_numpy(scores[:, :, rows]).double().mT, task.truth(seed)[rows]
    if task.kind == "class":
        return out.softmax(2).numpy() - (truth[:, None] == np.arange(out.size(2)))
    answers = out.sigmoid() if task.kind == "multilabel" else out
    return np.where(np.isnan(truth), 0, (answers.numpy() - truth) / task.target_scaling(seed)[1])


def _greedy(products: np.ndarray) -> np.ndarray:
    """How often each member is picked, if each pick is the one that lowers the squared error of their mean most."""
    picks = np.zeros(len(products))
    for _ in range(PICKS):
        picks[np.argmin(2 * products @ picks + products.diagonal())] += 1
    return picks


def weights_from(errors: np.ndarray, seed: int) -> np.ndarray:
    """Greedy selection with replacement (Caruana et al., ICML 2004), averaged over bootstrap samples of the rows."""
    rng, (members, rows, _) = np.random.default_rng([seed, 3]), errors.shape
    picks = np.zeros(members)
    for counts in rng.multinomial(rows, np.full(rows, 1 / rows), SAMPLES):
        drawn = np.flatnonzero(counts)
        sample = (errors[:, drawn] * np.sqrt(counts[drawn, None])).reshape(members, -1)
        picks += _greedy(sample @ sample.T)
    picks[picks < min(LEAST_WEIGHT * picks.sum(), picks.max())] = 0
    return picks / picks.sum()


def mixed(scores: Tensor, weights: Tensor, kind: str) -> Tensor:
    """[members, rows, outputs] to the scores of the weighted mean of their probabilities, or of their values."""
    weights = weights.to(scores)[:, None, None]
    if kind == "regression":
        return (weights * scores).sum(0)

    def log_mean(logarithms: Tensor) -> Tensor:
        return (weights.log() + logarithms).logsumexp(0)

    if kind == "class":
        return log_mean(scores.log_softmax(2))
    return log_mean(F.logsigmoid(scores)) - log_mean(F.logsigmoid(-scores))


class Ensemble(Saveable):
    """`members`, the heaviest first, and their `weights`. It takes whatever they take."""

    def __init__(self, members: Sequence[Any], weights: Sequence[float], task: str) -> None:
        """A member is a model, or the kind and the arguments of one."""
        super().__init__()
        models = [member if isinstance(member, Saveable) else untrained(*member) for member in members]
        self.members: Any = nn.ModuleList(models)
        self.weights, self.task = nn.Buffer(torch.tensor(weights), persistent=False), task
        self.architecture = models[0].architecture
        described = [(type(model).__name__, model.arguments) for model in models]
        self.arguments = {"members": described, "weights": list(weights), "task": task}

    def _about(self, data: Any) -> tuple[list[str] | None, Tensor | None]:
        return self.members[0]._about(data)

    def scores(self, *inputs: Any, **named: Any) -> Tensor:
        if isinstance(self.members[0], OnOneGraph) and isinstance(data := [*inputs, named.get("x")][0], Data):
            self._check_schema(data)
        return mixed(torch.stack([member.scores(*inputs, **named) for member in self.members]), self.weights, self.task)

    def extra_repr(self) -> str:
        return "weights " + ", ".join(f"{weight:.2f}" for weight in self.weights)
