"""The inter-layer fusions of Section 3.3.4. Each maps the states H^0..H^K, [R, K + 1, C, n], to [R, C, n]."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .. import kernels
from ..training.lockstep import Streams

BETA = 0.1  # the teleport probability of `decay`


class Fusion(NamedTuple):
    apply: Callable[..., Tensor]  # (states, *weights)
    weights: Callable[[Streams, int, int], list[Tensor]] = lambda streams, steps, width: []


def pagerank(runs: int, steps: int, beta: float = BETA) -> Tensor:
    """w_k = β (1 − β)^k of Eq. 22, the last state taking the remaining mass."""
    weights = [beta * (1 - beta) ** k for k in range(steps - 1)] + [(1 - beta) ** (steps - 1)]
    return torch.tensor([weights] * runs, dtype=torch.float32)


@functools.cache
@torch.inference_mode(False)
def _decays(steps: int, device: torch.device) -> Tensor:
    return pagerank(1, steps).to(device)


def _concat(states: Tensor, weight: Tensor) -> Tensor:
    return kernels.linear(states.flatten(1, 2), weight)


def _mean(states: Tensor) -> Tensor:
    return kernels.mix(states, states.new_full(states.shape[:2], 1 / states.size(1)))


def _decay(states: Tensor) -> Tensor:
    return kernels.mix(states, _decays(states.size(1), states.device).to(states.dtype).expand(len(states), -1))


def _lstm_att(states: Tensor, weight: Tensor, attention: Tensor) -> Tensor:
    return kernels.weigh(states, kernels.softmax(kernels.lstm_scores(states, weight, attention)))


def _lstm_weights(streams: Streams, steps: int, width: int) -> list[Tensor]:
    return [streams.uniform(2, 4 * width, 2 * width + 1, fan_in=width), streams.uniform(2, width, fan_in=2 * width)]


def _gating(states: Tensor, c: Tensor) -> Tensor:
    runs, steps, width, n = states.shape
    each_step = torch.cat([c] * steps, dim=1).view(runs * steps, 1, width)
    return kernels.weigh(states, kernels.tanh(kernels.linear(states.flatten(0, 1), each_step)).view(runs, steps, n))


FUSIONS = {
    "concat": Fusion(_concat, lambda streams, steps, width: [streams.affine(width, inputs=steps * width)]),
    "last": Fusion(lambda states: states[:, -1]),
    "mean": Fusion(_mean),
    "decay": Fusion(_decay),
    "gpr": Fusion(kernels.mix, lambda streams, steps, width: [pagerank(len(streams), steps)]),
    "lstm_att": Fusion(_lstm_att, _lstm_weights),
    "gating": Fusion(_gating, lambda streams, steps, width: [streams.uniform(width, fan_in=width)]),
    # Not in Table 3, and searched only on request. It ignores the graph, which leaves the MLP.
    "first": Fusion(lambda states: states[:, 0]),
}
TABLE_3_FUSIONS = tuple(name for name in FUSIONS if name != "first")
