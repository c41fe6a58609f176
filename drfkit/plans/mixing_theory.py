"""The mixing bound and the depth theorem, against random networks on real molecules."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from .. import metrics
from ..metrics.smooth_mpnn import SmoothMPNN
from ..mpnndrf.neighbours import REWIRINGS
from ..reporting import judging
from ..reporting.judging import Claim, Part
from ..runs import Cell, Entry, Request, Run, best_budget, experiment, procedure
from ..training.seeding import seeded
from .shared.classification import ON_A_SET
from .shared.papers import MIXING
from .shared.rows import refuse_idle_plugins

DEPTHS = (1, 2, 3, 4)
NETWORKS = {"demo": 2, "quick": 25, "paper": 25}
BUDGETS = {
    profile: f"{count} random networks at each depth. Nothing is trained." for profile, count in NETWORKS.items()
}


@procedure("bound_check", lambda method, settings: ON_A_SET)
def bound_check(run: Run) -> dict[str, Any]:
    """Each network, of width 2 and with linear or tanh messages in turn, meets one molecule and one input.

    largest, median:  over the networks, of measured mixing over the bound at the tightest pair
    beyond_reach:     the largest mixing between nodes that the bound says cannot mix
    informative:      the share of pairs for which the depth theorem demands a positive depth, at the mixing of tanh
    """
    ratios, beyond, informative, layers = [], [0.0], [], run.settings["layers"]
    with seeded(run.seed, layers):
        for i, number in enumerate(torch.randint(len(run.data), (run.settings["networks"],)).tolist()):
            edges, n = run.data[number].edge_index, run.data[number].num_nodes
            model = SmoothMPNN(2, layers, message="tanh" if i % 2 else "linear", c1=0.3 * (i % 2)).double()
            measured = metrics.measured_mixing(functools.partial(model, edge_index=edges), torch.randn(n, 2).double())
            bound, apart = model.bound(edges, n), ~torch.eye(n, dtype=torch.bool)
            ratios.append((measured / bound)[bound > 0].max().item())
            beyond += measured[bound == 0].tolist()
            informative.append((metrics.depth_theorem(edges, n, metrics.TANH_MIXING)[apart] > 0).double().mean().item())
    scores = {"largest": max(ratios), "median": np.median(ratios), "beyond_reach": max(beyond)}
    return {"scores": scores | {"informative": np.mean(informative)}}


def claims(runs: pd.DataFrame) -> list[Claim]:
    largest, beyond, informative = best_budget(runs).reindex(columns=["largest", "beyond_reach", "informative"]).max()

    def claim(statement: str, text: str, holds: bool) -> Claim:
        return judging.claim(statement, [Part(text, bool(holds))] * pd.notna(largest), 1)

    return [
        claim(
            "No network mixes two nodes more than the bound allows",
            f"the largest measured mixing is {largest:.3f} of its bound",
            largest <= 1,
        ).headline(f"at most {largest:.2f} of the bound" * pd.notna(largest), "a proof"),
        claim(
            "Nodes more than 2m apart do not mix", f"the largest mixing between such nodes is {beyond:.3g}", beyond == 0
        ),
        claim(
            "The depth theorem limits real molecules (our reading of its corollary)",
            f"at the mixing of tanh it demands a positive depth for {informative:.1%} of atom pairs",
            informative > 0,
        ),
    ]


@experiment("The mixing theory", budgets=BUDGETS, paper=MIXING, rank=6, claims=claims)
def mixing_theory(request: Request) -> Iterator[Entry]:
    refuse_idle_plugins(request, REWIRINGS.added, "a rewiring")
    molecules = "demo_regression" if request.without_overrides("mixing_theory").profile == "demo" else "zinc"
    for depth in DEPTHS:
        cell = Cell(bound_check, "bound_check", molecules, {"layers": depth, "networks": NETWORKS[request.profile]})
        yield Entry("Random networks", cell, [0], {"layers": depth}, "largest")
