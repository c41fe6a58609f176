"""What AutoGEL and PAS share: a supernet holds every candidate, and learns which to use along with its weights."""

import itertools
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from .trainings import Architecture, Outcome, Trainings, described


class Decision(nn.Module):
    """One choice among named options, with a learned log α for each until it is `fixed`."""

    def __init__(self, options: Iterable[str]) -> None:
        super().__init__()
        self.options = tuple(options)
        self.log_alpha = nn.Parameter(torch.zeros(len(self.options)))
        self.fixed: str | None = None

    def gumbel(self) -> Tensor:
        return -torch.empty_like(self.log_alpha).exponential_().clamp(min=1e-20).log()

    def preferences(self) -> Tensor:
        return self.log_alpha

    @property
    def choice(self) -> str:
        """The option that runs at evaluation."""
        return self.fixed or self.options[int(self.preferences().argmax())]


def decisions(network: nn.Module) -> list[list[Decision]]:
    """Grouped by the layer that holds them."""
    named = [(name.rpartition(".")[0], part) for name, part in network.named_modules() if isinstance(part, Decision)]
    return [[decision for _, decision in group] for _, group in itertools.groupby(named, key=lambda pair: pair[0])]


def fixed_to(architecture: Architecture, network: nn.Module) -> nn.Module:
    for group, choices in zip(decisions(network), architecture, strict=True):
        for decision, choice in zip(group, choices, strict=True):
            decision.fixed = choice
    return network


def one_shot(kind: Callable[..., nn.Module], train: Trainings, depth: int) -> Outcome:
    """Train the weights and α on the training loss, take the choices of the best validation epoch, and retrain."""

    def supernet(features: int, classes: int) -> nn.Module:
        return kind(features, classes, depth, train.settings)

    _, trained = train(f"supernet of depth {depth}", supernet)
    architecture = tuple(tuple(decision.choice for decision in group) for group in decisions(trained))
    fit, _ = train(described(architecture), lambda *sizes: fixed_to(architecture, supernet(*sizes)))
    return Outcome(architecture, fit)
