"""A DRew layer's sum over hops: Σ_k N(σ(BN_k(A_k X_k W_k)))."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .dispatch import fused_by
from .hop_linear import hop_linear
from .hop_sum_cpu import fused_hop_sum
from .terms import EPS, SHORTEST, Terms


def plain_hop_sum(
    weight: Tensor, scale: Tensor, shift: Tensor, activation: Callable[[Tensor], Tensor], terms: Terms, *states: Tensor
) -> Tensor:
    """`hop_sum` with any activation."""
    values, statistics, n = [], [], len(states[0])
    for w, gamma, beta, hop, read in zip(weight, scale, shift, terms.hops, terms.reads, strict=True):
        y = hop_linear(states[read], w, terms.shells, hop, terms.gcn)
        if terms.batch_statistics:
            variance, mean = torch.var_mean(y, dim=0, correction=0)
            y = (y - mean) * (variance + EPS).rsqrt()
            statistics.append(torch.stack([mean, variance * n / max(n - 1, 1)]).detach())
        y = activation(y * gamma + beta)
        values.append(F.normalize(y, eps=SHORTEST) if terms.gcn else y)
    terms.statistics = torch.stack(statistics, dim=1) if statistics else None
    if terms.stacked:
        return torch.stack(values)
    total = sum(values[1:], values[0])
    return F.normalize(states[0] + terms.residual * total.relu(), eps=SHORTEST) if terms.residual else total


@fused_by(fused_hop_sum, triton="hop_sum")
def hop_sum(weight: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, terms: Terms, *states: Tensor) -> Tensor:
    """The sum [n, O], for weight [T, I, O], scale and shift [T, O], and states [n, I], each read by some term.

    σ(z) is z above zero and slope · z below, so a slope of 0 is ReLU.
    """
    return plain_hop_sum(weight, scale, shift, lambda z: torch.where(z > 0, z, slope * z), terms, *states)
