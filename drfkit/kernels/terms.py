"""What the three forms of `hop_sum` share."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from .shells import Shells

EPS = 1e-5  # of batch norm
SHORTEST = 1e-12  # N leaves a shorter vector short, as `F.normalize` does


@dataclass
class Terms:
    """Term i reads states[reads[i]] through hop hops[i]."""

    shells: Shells | None
    hops: Sequence[int]
    reads: Sequence[int]
    gcn: bool  # normalise the adjacency, and each term's rows to unit length
    batch_statistics: bool  # standardise each term over the nodes, before its scale and shift
    residual: float = 0  # if a positive a, the result is N(states[0] + ReLU(a · sum)), as in DRew-GCN
    stacked: bool = False  # give the terms themselves, [T, n, O], instead of their sum
    statistics: Tensor | None = None  # set by the operation: that mean, and the unbiased variance, [2, T, O]
