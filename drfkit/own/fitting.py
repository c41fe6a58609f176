"""The search against simple models on the user's data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from ..baselines import forest
from ..baselines.classifiers import fit_classifier
from ..baselines.tuning import tune_baseline
from ..datasets import GraphSet
from ..reporting.verdicts import paired_difference
from ..searching.result import SearchResult
from ..training.full_graph import Training
from ..training.graph_task import GraphTraining
from ..training.scores import OFFERED
from .schema import Schema

SEARCH, CONSTANT, FOREST = "drfkit's search", "One answer for all", "Random forest on Morgan fingerprints"
MLP, MLP_ON_STRUCTURE = "MLP", "MLP on features from the edges"


def _figure(value: float, sign: str = "") -> str:
    """A regression's numbers may be of any size."""
    return (
        f"{value:{sign}.3f}"
        if value == 0 or 0.001 <= abs(value) < 1000
        else f"{value:{sign}.{4 if abs(value) > 1 else 2}g}"
    )


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(lambda value: ("" if np.isnan(value) else _figure(value)) if isinstance(value, float) else value)


def describe(data: Data | GraphSet) -> str:
    y = data.y if isinstance(data, Data) else data.tensors["y"]
    unlabelled = int((y.isnan().all(1) if y.is_floating_point() else y < 0).sum())
    size = f"{len(y):,} {data.schema.rows}, of which {unlabelled:,} have no label"
    if isinstance(data, Data):
        size += f", and {int((data.edge_index[0] <= data.edge_index[1]).sum()):,} edges"
    tasks = {
        "class": "classification",
        "multilabel": "several yes-or-no targets",
        "regression": "regression",
        "": "none",
    }
    return f"{size}. The task: {tasks[data.schema.kind]}."


def _rivals(data: Data | GraphSet, result: SearchResult) -> dict[str, Callable[[int], np.ndarray]]:
    """Each gives a seed's scores, [outputs, n]."""
    task: Any = result.task
    kind = Training if isinstance(data, Data) else GraphTraining
    settings: Any = kind(**{key: getattr(result.settings, key) for key in vars(kind())})

    def network(name: str) -> Callable[[int], np.ndarray]:
        if isinstance(data, Data):
            return lambda seed: tune_baseline(name, task, seed, settings)[0].scores
        return lambda seed: fit_classifier(name, task, seed, settings, layers=3).scores

    if isinstance(data, Data):
        return {MLP_ON_STRUCTURE if data.schema.featureless else MLP: network("mlp"), "GCN": network("gcn")}
    x = forest.fingerprints(data.smiles or [])
    return {
        FOREST: lambda seed: forest.forest_scores(task, x, seed),
        "No edges": network("no_edges"),
        "GCN": network("gcn"),
    }


def rival_scores(data: Data | GraphSet, result: SearchResult, others: Sequence[SearchResult] = ()) -> pd.DataFrame:
    """A row for each model and seed, with its test scores on the search's own split, which `others` must share."""
    task, metrics = result.task, result.task.shown_metrics()
    rows = [(CONSTANT, seed, *(task.majority(seed, metric) for metric in metrics)) for seed in task.parts]
    named = {other.method: other.scores for other in others}
    for title, scores_of in (_rivals(data, result) | named | {SEARCH: result.scores}).items():
        for seed in task.parts:
            scores = scores_of(seed)
            rows.append((title, seed, *(task.score(metric, seed, scores) for metric in metrics)))
    return pd.DataFrame(rows, columns=["model", "seed", *metrics])


def _lead(scores: pd.DataFrame, metric: str, rival: str) -> tuple[float, float]:
    """How much better the search is, and the half-width of its 95% interval."""
    by_seed = scores.pivot(index="seed", columns="model", values=metric)
    difference, interval, _ = paired_difference(by_seed[SEARCH], by_seed[rival])
    return -difference if metric in OFFERED["regression"] else difference, interval


def advice(scores: pd.DataFrame, metric: str, schema: Schema) -> str:
    """What the comparison says, against the one rival that answers the user's question."""
    means = scores.drop(columns="seed").groupby("model").mean()
    if np.isnan(means[metric][SEARCH]):
        return f"There is no test {metric}: the test part is empty, or has only one class."
    if schema.rows == "molecules":
        rival, ahead, behind = FOREST, "A graph network pays off here.", "The forest serves you at least as well."
    elif schema.featureless:  # a tie with the MLP says nothing
        rival, ahead = CONSTANT, "The edges alone carry information on the label."
        behind = "The edges alone do not tell the label: add features."
    else:
        rival, ahead, behind = MLP, "The edges add to the features.", "The edges add little to the features."
    # Where one of two classes is rare, models that differ greatly all have the accuracy of guessing.
    judged_by = "roc_auc" if metric == "accuracy" and "roc_auc" in means and means.roc_auc.notna().all() else metric
    lead, interval = _lead(scores, judged_by, rival)
    verdict = behind if lead <= 0 else ahead if lead > interval else "It takes more seeds to tell that lead from luck."
    context = (
        "This graph has no features, so every model here, the MLP too, learns from the edges. " * schema.featureless
    )
    ours, theirs = (", ".join(f"{name} {_figure(means[name][model])}" for name in means) for model in (SEARCH, rival))
    return f"{context}The search's test scores: {ours}. {rival}: {theirs}. {verdict}"


def against_rivals(data: Data | GraphSet, result: SearchResult, others: Sequence[SearchResult] = ()) -> pd.DataFrame:
    """Each model's test scores, and the search's paired lead over it. `attrs["advice"]` says what follows."""

    def text(value: str, margin: float) -> str:
        return value + ("" if np.isnan(margin) else f" ± {_figure(margin)}")

    scores, metric, rows = rival_scores(data, result, others), result.metric, []
    for model, runs in scores.groupby("model", sort=False):
        lead, interval = _lead(scores, metric, model)
        row = {f"Test {name}": text(_figure(runs[name].mean()), runs[name].std()) for name in scores.columns[2:]}
        ahead = "" if model == SEARCH else text(_figure(lead, "+"), interval)
        rows.append({"Model": model, **row, f"The search's lead in {metric}, ± 95% interval": ahead})
    table = pd.DataFrame(rows)
    table.attrs["advice"] = advice(scores, metric, data.schema)
    return table
