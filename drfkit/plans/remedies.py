"""Does the mixing bound rank the remedies for over-squashing as training does? This is our question, not the paper's.

The design was fixed before any rewired network was trained: zinc_mixing's GCN at its usual pair and depth, and
drew_depth's on one ring.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .. import metrics
from ..baselines.rewired import rewired_set
from ..datasets import GraphSet, spectrum
from ..datasets.prepare import marked_pairs, with_marked_pair
from ..datasets.zinc import additive_error
from ..mpnndrf.neighbours import REMEDIES, REWIRINGS
from ..reporting import judging, verdicts
from ..reporting.judging import REDUCED, Claim, Part
from ..runs import Cell, Entry, Request, Run, best_budget, choose, experiment, procedure
from .drew_depth import ring_cell
from .shared.classification import ON_A_SET
from .shared.networks import checked, seeds_for
from .shared.papers import MIXING
from .shared.rows import RowName, refuse_idle_plugins, rewiring_revisions
from .zinc_mixing import DREW, EPOCHS, METRIC, MODELS, zinc_cell

TASKS = ("zinc", "ring")
BACKBONES = ("gcn", "drew_gcn")
CONSTANTS: dict[str, Any] = {"omega": 0.5, "c2": 0.5}  # of the bound, as in the notebook mixing_theory
RING = {"demo": 10, "quick": 32, "paper": 32}
BUDGETS = {
    "demo": "2 epochs of very small networks.",
    "quick": f"{EPOCHS['quick']} epochs on ZINC, and on the ring 200 steps of 2,500.",
    "paper": f"{EPOCHS['paper']} epochs on ZINC, and the published settings on the ring. The predictions, which are "
    "the same at every budget, count here.",
}
OF_THE_PAIR = ["commute_before", "commute", "osq_before", "osq"]
PREDICTED = [*OF_THE_PAIR, "edges_added", "rewiring_seconds"]
QUESTIONS = {  # the task, the prediction, the measure, and +1 if it should rise with the prediction
    "Across remedies, ZINC's error rises with OSQ": ("zinc", "osq", "score", 1),
    "Across remedies, ZINC's error rises with commute time": ("zinc", "commute", "score", 1),
    "Across remedies, the epochs to pass the additive line rise with OSQ": ("zinc", "osq", "first_epoch", 1),
    "Across remedies, RingTransfer's accuracy falls with OSQ": ("ring", "osq", "score", -1),
}


def _joined_within(edge_index: Tensor, n: int, hops: int) -> Tensor:
    adjacency = np.zeros((n, n))
    adjacency[tuple(edge_index.numpy())] = 1
    return torch.from_numpy(np.argwhere(spectrum.within(adjacency, hops)).T)


def _measures(graphs: GraphSet, pairs: Tensor, layers: int, hops: int = 1) -> Iterator[tuple[float, float, float]]:
    """Each graph's commute time, OSQ and number of edges, once all nodes within `hops` are joined."""
    for graph, (u, v) in zip(graphs, pairs.tolist(), strict=True):
        n = graph.num_nodes
        edges = graph.edge_index if hops == 1 else _joined_within(graph.edge_index, n, hops)
        osq = metrics.over_squashing(edges, n, layers, pairs=torch.tensor([[u], [v]]), **CONSTANTS)
        yield metrics.commute_time(edges, n)[u, v].item(), osq.item(), (edges[0] != edges[1]).sum().item() / 2


@procedure("remedy_theory", lambda method, settings: ON_A_SET | rewiring_revisions(settings.get("rewiring")))
def predict(run: Run) -> dict[str, Any]:
    """Medians over the test graphs for the marked pair, or a ring's two ends, and the mean cost of a graph.

    DRew is outside the theorem's class. The graph of its last layer, which joins all pairs within `layers`, stands in.
    """
    settings, graphs = run.settings, run.data
    if "quantile" in settings:
        pairs = marked_pairs(graphs, settings["quantile"])
        graphs = with_marked_pair(graphs, settings["function"], settings["quantile"])
    else:
        pairs = torch.outer(graphs.tensors["nodes"].diff() // 2, torch.tensor([0, 1]))
    tested, layers = graphs.splits["test"], settings["layers"]
    given, start = graphs.only(tested.numpy()), time.process_time()
    rewired = rewired_set(given, settings.get("rewiring"), remember=False)
    seconds = (time.process_time() - start) / len(given) if "rewiring" in settings else None
    before = np.array(list(_measures(given, pairs[tested], layers)))
    after = np.array(list(_measures(rewired, pairs[tested], layers, layers if run.method == "drew_gcn" else 1)))
    (commute_before, osq_before, _), (commute, osq, _) = np.median(before, 0), np.median(after, 0)
    values = commute_before, commute, osq_before, osq, (after - before)[:, 2].mean(), seconds
    return {"scores": dict(zip(PREDICTED, values, strict=True))}


def _entries(request: Request) -> Iterator[Entry]:
    refuse_idle_plugins(request, REWIRINGS.added, "a rewiring")
    on_gcn = [RowName("gcn", name) for name in (None, *map(REWIRINGS.known, REMEDIES), *REWIRINGS.added)]
    usual, asked = [*on_gcn, RowName("drew_gcn")], [RowName.parse(text, BACKBONES) for text in request.models]
    if any(name.rewiring and name.backbone != "gcn" for name in asked):
        raise ValueError("The rewirings are compared on one backbone, so a row with a + must start with gcn+.")
    tasks = choose("table", request.tables, TASKS)
    for name in dict.fromkeys([*usual, *asked]):
        on_ring = name if name.backbone == "gcn" else RowName("drew_nu1")
        cells = zinc_cell(request, name, {}), ring_cell(request, on_ring, RING[request.profile])
        for task, cell, score in zip(TASKS, cells, (METRIC, "accuracy"), strict=True):
            title, selected = name.title(MODELS[name.backbone]), task in tasks and name in (asked or usual)
            read = {key: cell.settings[key] for key in cell.settings.keys() & {"layers", "function", "quantile"}}
            theory = name.cell(Cell(predict, cell.method, cell.dataset, dict(sorted(read.items()))))
            yield Entry(title, theory, [0], {"task": task, "part": "theory"}, "osq", selected)
            yield Entry(title, cell, seeds_for(request, {}), {"task": task, "part": "training"}, score, selected)


def first_epoch_under(curve: dict[str, list[float]], line: float) -> float:
    """Among the epochs that the record kept. Infinite if the validation error never gets there."""
    return next((epoch for epoch, error in zip(curve["epoch"], curve["val"], strict=True) if error < line), math.inf)


def _at_one_budget(trained: pd.DataFrame) -> pd.DataFrame:
    """On each task, the largest budget among those at which the GCN ran on the most graphs."""
    graphs = trained.model.where(trained.model != DREW).groupby([trained.task, trained.budget], sort=False).nunique()
    best = graphs.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("task")
    return trained.merge(best[["task", "budget"]])


def beside_theory(runs: pd.DataFrame) -> pd.DataFrame:
    """A task's training runs at one budget, each with its row's `PREDICTED` and its `first_epoch` under ZINC's line."""
    ran, line = runs[runs.note == ""], additive_error("tanh", relative=False)
    theory = best_budget(ran[ran.part == "theory"]).reindex(columns=["model", "task", *PREDICTED])
    theory = theory.fillna(dict.fromkeys(OF_THE_PAIR, math.inf))  # a record has no infinity
    trained = _at_one_budget(ran[ran.part == "training"]).drop(columns=PREDICTED, errors="ignore")
    epochs = [first_epoch_under(run.curve, line) if run.task == "zinc" else math.nan for run in trained.itertuples()]
    return trained.assign(first_epoch=np.array(epochs, float)).merge(theory, "left", ["model", "task"])


def ranked(runs: pd.DataFrame, task: str) -> pd.DataFrame:
    """Of `beside_theory`: the GCN's runs that have a prediction."""
    return runs[(runs.task == task) & (runs.model != DREW) & runs.osq.notna()]


def claims(runs: pd.DataFrame) -> Iterator[Claim]:
    trained = beside_theory(runs)
    for statement, (task, prediction, measure, sign) in QUESTIONS.items():
        rows = ranked(trained, task).sort_values(prediction, kind="stable")
        finding, tau = verdicts.rises(list(rows[prediction]), list(sign * rows[measure]))
        means = rows.groupby("model", sort=False)[measure].mean()
        each = ", ".join(f"{model} {f'{mean:.3g}'.replace('inf', 'never')}" for model, mean in means.items())
        test = "all alike" if math.isnan(tau) else f"τ = {sign * tau:+z.2f} over {len(rows)} runs"
        unjudged = "Not judged until every remedy has run" * (len(means) <= len(REMEDIES))
        part = Part(f"from the lowest prediction, {each} ({test})", finding, unjudged if rows.whole.all() else REDUCED)
        yield judging.claim(f"{statement} (our question)", [part] * (len(means) > 1), 1)


@experiment("Remedies for over-squashing", budgets=BUDGETS, paper=MIXING, rank=8, claims=claims)
def remedies(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
