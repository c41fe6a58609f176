"""Set the mixing bound and the depth theorem against random networks on real molecules."""

import functools

import numpy as np
import torch

from .. import metrics
from ..datasets import GraphSet
from ..datasets.zinc import TANH_MIXING
from ..metrics.smooth_mpnn import SmoothMPNN
from .seeding import seeded


def bound_check(graphs: GraphSet, layers: int, networks: int, seed: int) -> dict[str, float]:
    """Each network, of width 2 and with linear or tanh messages in turn, meets one molecule and one input.

    largest, median:  over the networks, of measured mixing over the bound at the tightest pair
    beyond_reach:     the largest mixing between nodes that the bound says cannot mix
    informative:      the share of pairs for which the depth theorem demands a positive depth, at the mixing of tanh
    """
    ratios, beyond, informative = [], [0.0], []
    with seeded(seed, layers):
        for i, number in enumerate(torch.randint(len(graphs), (networks,)).tolist()):
            edges, n = graphs[number].edge_index, graphs[number].num_nodes
            model = SmoothMPNN(2, layers, message="tanh" if i % 2 else "linear", c1=0.3 * (i % 2)).double()
            measured = metrics.measured_mixing(functools.partial(model, edge_index=edges), torch.randn(n, 2).double())
            bound, apart = model.bound(edges, n), ~torch.eye(n, dtype=torch.bool)
            ratios.append((measured / bound)[bound > 0].max().item())
            beyond += measured[bound == 0].tolist()
            informative.append((metrics.depth_theorem(edges, n, TANH_MIXING)[apart] > 0).double().mean().item())
    found = {
        "largest": max(ratios),
        "median": np.median(ratios),
        "beyond_reach": max(beyond),
        "informative": np.mean(informative),
    }
    return {name: float(value) for name, value in found.items()}
