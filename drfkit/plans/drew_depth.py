"""DRew against depth: the slides' figure, RingTransfer, and the cost beside static rewiring."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
import torch

from ..baselines.bodies import BODIES
from ..datasets.catalogue import RING_SIZES
from ..drew.cost import step_cost
from ..reporting import judging, summary, verdicts
from ..reporting.comparison import REDUCED_MARK
from ..reporting.judging import REDUCED, Claim, Part
from ..reporting.results import on_one_hardware
from ..reporting.verdicts import Sample
from ..runs import Cell, Entry, Request, Run, choose, experiment, procedure
from .shared.classification import ON_A_SET
from .shared.networks import DEMO, cell_for, checked, lrgb_network, ring_network, seeds_for
from .shared.papers import DREW
from .shared.rows import RowName, depth_title, rows_for, with_registered

TABLES = ("depth", "ring", "cost")
MODELS = {"drew_nu1": "ν = 1", "drew_half": "ν = L/2", "drew": "ν = ∞", "gcn": "GCN"}
COSTS = {"DRew": False, "static rewiring": True}

# For each published depth, the widths at which DRew-GCN and the GCN have about 500k parameters.
WIDTHS = {5: (175, 300), 7: (130, 260), 9: (105, 230), 11: (85, 205), 13: (72, 190), 15: (64, 175), 17: (55, 170)}
WIDTHS |= {19: (50, 160), 21: (45, 150), 23: (42, 142)}
RING_TRAINING = {"batch": 32, "lr": 0.01, "weight_decay": 5e-4, "schedule": "cosine", "epochs": 50}

DEPTHS = {"demo": [2, 4], "quick": [5, 13], "paper": list(WIDTHS)}
RINGS = {"demo": [10], "quick": [10, 20, 32, 40], "paper": list(RING_SIZES)}
COST_DEPTHS = {"demo": [2, 4], "quick": [5, 11, 17, 23], "paper": [5, 11, 17, 23]}
QUICK_DEPTH = {"epochs": 4, "train_graphs": 2816, "validate_every": 4, "schedule": "cosine"}
REDUCED_DEPTH: dict[str, dict[str, Any]] = {"demo": DEMO, "quick": QUICK_DEPTH, "paper": {}}
REDUCED_RING = {"demo": {"epochs": 2, "train_graphs": 320}, "quick": {"epochs": 10, "train_graphs": 640}, "paper": {}}
BUDGETS = {
    "demo": "2 epochs, with width 32.",
    "quick": "One pass over the peptides, where the published runs make 300. On rings, 200 steps of 2,500.",
    "paper": "The published settings.",
}


@procedure("step_cost", lambda method, settings: ON_A_SET | {"method": 2})
def time_a_step(run: Run) -> dict[str, Any]:
    return {"scores": step_cost(run.data, **run.settings, seed=run.seed, device=torch.device(run.device))}


def _model(
    name: str, layers: int, drew_width: int, gcn_width: int, budget: int
) -> tuple[str, dict[str, Any], list[str]]:
    """Its method, its settings, and those of them that its place in the figure states."""
    if name not in MODELS:
        return name, {"layers": layers, "budget": budget}, ["layers"]
    if name == "gcn":
        return "gcn", {"layers": layers, "hidden": gcn_width}, ["layers"]
    nu = {"drew_nu1": 1, "drew_half": max(1, layers // 2), "drew": math.inf}[name]
    return "drew_gcn", {"layers": layers, "hidden": drew_width, "nu": nu}, ["layers", "nu"]


def ring_cell(request: Request, name: RowName, size: int) -> Cell:
    """Just deep enough to cross the ring, with about as many parameters as the GCN."""
    width, layers = 32 if request.profile == "demo" else 256, size // 2
    drew_width = round(width * math.sqrt(2 / (layers + 1)))
    method, shape, swept = _model(name.backbone, layers, drew_width, width, layers * width**2)
    settings = RING_TRAINING | shape | REDUCED_RING[request.profile]
    return name.cell(cell_for(request, ring_network, method, f"ring-{size}", settings, swept))


def _entries(request: Request) -> Iterator[Entry]:
    profile, demo, seeds = request.profile, request.profile == "demo", seeds_for(request, {})
    tables, titles = choose("table", request.tables, TABLES), with_registered(MODELS, BODIES)
    names = rows_for(request, titles)
    peptides, published = "demo_multilabel" if demo else "peptides-func", profile == "paper" and not request.overrides
    for layers in DEPTHS[profile]:
        for name, chosen in names.items():
            method, shape, swept = _model(name.backbone, layers, *((32, 32) if demo else WIDTHS[layers]), 500_000)
            settings = REDUCED_DEPTH[profile] | shape | {"residual": name.backbone == "gcn"}
            yield Entry(
                depth_title(name.title(titles[name.backbone]), name.backbone),
                name.cell(cell_for(request, lrgb_network, method, peptides, settings, swept)),
                seeds,
                {"table": "depth", "layers": layers},
                "ap",
                selected="depth" in tables and chosen,
                keeps_weights=published and name.backbone in MODELS and not name.rewiring,
            )
    for size in RINGS[profile]:
        for name in (name for name in names if name != RowName("drew_half")):
            title, place = name.title(titles[name.backbone]), {"table": "ring", "layers": size // 2}
            yield Entry(
                title, ring_cell(request, name, size), seeds, place, "accuracy", "ring" in tables and names[name]
            )
    for layers in COST_DEPTHS[profile]:
        for title, static in COSTS.items():
            cell = Cell(time_a_step, "cost", peptides, {"layers": layers, "hidden": 42, "static": static})
            yield Entry(title, cell, [0], {"table": "cost", "layers": layers}, "step_seconds", "cost" in tables)


def _deepest(
    runs: pd.DataFrame, pair: tuple[str, str], value: str, scale: float = 1
) -> tuple[int, list[Sample], bool] | None:
    """The greatest depth at which both ran at one budget, their samples, and whether that is the published end."""
    for _, group in runs[runs.model.isin(pair)].groupby("budget", sort=False):
        rows = summary(group, ["layers", "model"], value, scale)
        if len(both := rows.groupby("layers").filter(lambda depth: (depth.runs > 0).all())):
            last = both[both.layers == both.layers.max()].set_index("model").loc[list(pair)]
            samples = [Sample.of(row.mean, row.std, row.runs) for row in last.itertuples()]
            return both.layers.max(), samples, last.whole.all() and both.layers.max() == runs.layers.max()
    return None


def _ahead(
    runs: pd.DataFrame, pair: tuple[str, str], value: str, metric: str, name: str, scale: float = 1
) -> tuple[list[Part], str]:
    """The part of a claim that the first model is ahead when deep, and the same in a few words."""
    if (deepest := _deepest(runs, pair, value, scale)) is None:
        return [], ""
    layers, (first, second), judged = deepest
    text = f"{name} at depth {layers}, {first.mean:.4g} for {pair[0]} and {second.mean:.4g} for {pair[1]}"
    brief = f"{first.mean:.3g} against {second.mean:.3g} {name} at depth {layers}" + REDUCED_MARK * (not judged)
    return [Part(text, verdicts.leads(first, second, metric), "" if judged else REDUCED)], brief


def claims(runs: pd.DataFrame) -> list[Claim]:
    depth, ring, cost = (runs[runs.table == table] for table in TABLES)
    delayed, undelayed, gcn = (MODELS[name] for name in ("drew_nu1", "drew", "gcn"))
    over_gcn, brief = _ahead(depth, (delayed, gcn), "score", "ap", "AP")
    smoothing, _ = _ahead(depth, (delayed, undelayed), "mad", "mad", "MAD")
    squashing, _ = _ahead(ring, (delayed, gcn), "score", "accuracy", "accuracy in %", 100)
    (timed, hardware), rewirings = on_one_hardware(cost), ("DRew", "static rewiring")
    seconds, _ = _ahead(timed, rewirings, "score", "cost", "seconds a step")
    memory, _ = _ahead(cost, rewirings, "megabytes", "cost", "megabytes")
    return [
        judging.claim("With delay, a deep DRew beats a deep GCN", over_gcn, 1).headline(brief, "ahead, in a figure"),
        judging.claim("Delay lessens over-smoothing", smoothing, 1),
        judging.claim("DRew relieves over-squashing (on RingTransfer, which the slides do not show)", squashing, 1),
        judging.claim("DRew costs less than static rewiring", seconds + memory, 2).noting(
            f"Timed on {hardware}." * bool(hardware)
        ),
    ]


@experiment("DRew against depth", budgets=BUDGETS, paper=DREW, rank=10, claims=claims)
def drew_depth(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
