"""Who decides which candidates run: the distribution of Eq. 26 during a search, or a fixed architecture after it.

A choice is an integer array [R, 4K + 1]: four decisions a layer, then the fusion. Its entries index `options`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..training.lockstep import Streams
from .space import DIMENSIONS, LAYER_DIMENSIONS, Architecture, Layer, Space, candidates


class Controller(nn.Module):
    """Holds α, unless `fixed` gives each run its architecture."""

    def __init__(
        self, space: Space, layers: int, streams: Streams, tau: float, fixed: Sequence[Architecture] | None = None
    ) -> None:
        super().__init__()
        self.streams, self.tau, self.coupled = streams, tau, space.coupled
        # Neighbour graphs are built only on demand, so they alone are numbered within the space.
        names = {dimension: candidates(dimension) for dimension in DIMENSIONS} | {"neighbours": space.neighbours}
        decisions = [*LAYER_DIMENSIONS * layers, "fusions"]
        self.options = [names[dimension] for dimension in decisions]
        self.allowed = np.zeros((max(map(len, self.options)), len(decisions)), bool)  # [J, 4K + 1]
        for i, dimension in enumerate(decisions):
            self.allowed[[self.options[i].index(name) for name in getattr(space, dimension)], i] = True
        self.barred = nn.Buffer(torch.from_numpy(~self.allowed), persistent=False)
        self.fixed: Any = None if fixed is None else np.array([self._encode(architecture) for architecture in fixed])
        if fixed is None:
            self.log_alpha = nn.Parameter(torch.zeros(len(streams), *self.allowed.shape))

    def _encode(self, architecture: Architecture) -> list[int]:
        names = [*(name for layer in architecture.layers for name in layer), architecture.fusion]
        return [options.index(name) for options, name in zip(self.options, names, strict=True)]

    def decode(self, choice: np.ndarray) -> Architecture:
        *names, fusion = (options[i] for options, i in zip(self.options, choice, strict=True))
        return Architecture(tuple(Layer(*names[i : i + 4]) for i in range(0, len(names), 4)), fusion, self.coupled)

    def likeliest(self, log_alpha: Tensor) -> np.ndarray:
        return np.where(self.allowed, log_alpha.detach().cpu().numpy(), -np.inf).argmax(-2)

    def forward(self) -> tuple[Any, Tensor | None]:
        """The choice and, while α trains, its one-hot form [R, J, 4K + 1] with the gradient of Eq. 26.

        The choice is an array, or a tensor if the model is resident on its device.
        """
        if self.fixed is not None:
            return self.fixed, None
        if not self.training:
            return self._best(self.log_alpha.detach().masked_fill(self.barred, -torch.inf)), None
        noise = self.streams.gumbel(*self.allowed.shape).to(self.log_alpha).masked_fill_(self.barred, -1e9)
        scores = self.log_alpha + noise
        choice, soft = self._best(scores.detach()), kernels.softmax(scores * (1 / self.tau))
        return choice, one_hot(choice, len(self.allowed), soft) + (soft - soft.detach())

    def _best(self, scores: Tensor) -> Any:
        return self.likeliest(scores) if self.streams.keys is None else scores.argmax(1)


def one_hot(choice: np.ndarray | Tensor, options: int, like: Tensor) -> Tensor:
    """[R, D] to [R, options, D]."""
    return F.one_hot(torch.as_tensor(choice), options).mT.to(like)
