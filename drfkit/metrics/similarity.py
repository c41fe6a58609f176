"""How alike nodes are: by label across edges, and by representation."""

import torch.nn.functional as F
from torch import Tensor

from .. import checks


def homophily(edge_index: Tensor, y: Tensor) -> float:
    """The share of edges whose ends have the same label. Edges at unlabelled nodes are left out; NaN if all are."""
    source, receiver = y[checks.edges(edge_index, len(y))]
    return (source == receiver)[(source >= 0) & (receiver >= 0)].double().mean().item()


def mad(h: Tensor) -> float:
    """Mean average distance: the cosine distance between rows of h [n, d], over all n² pairs. 0 is over-smoothed.

    It equals 1 − ‖mean of the unit rows‖², so it takes O(nd). A row of zeros is at distance 1 from every row.
    """
    if not isinstance(h, Tensor) or h.dim() != 2 or not len(h) or not h.isfinite().all():
        raise ValueError(f"h must be a finite tensor of shape [nodes, channels], not {checks.describe(h)}.")
    return max(0.0, 1 - F.normalize(h.detach().double(), eps=1e-300).mean(0).square().sum().item())
