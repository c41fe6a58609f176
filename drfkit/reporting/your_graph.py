"""The search against simple models on the user's data, and the files that they take away."""

from typing import Any

import pandas as pd
from torch_geometric.data import Data

from ..models.classifiers import Classifier
from ..nas.result import SearchResult
from ..plans.your_graph import MARK, OwnPlan
from ..storage import write_text
from ..training.baseline import tune_baseline
from ..training.full_graph import Training
from ..training.graph_task import GraphTraining
from . import tables
from .verdicts import paired_difference

SEARCH = "MpnnDRF search"


def _rival(name: str, result: SearchResult, seed: int, of_nodes: bool) -> float:
    task: Any = result.task
    kind = Training if of_nodes else GraphTraining
    settings: Any = kind(**{key: getattr(result.settings, key) for key in vars(kind())})
    if of_nodes:
        return tune_baseline(name, task, seed, settings)[0]["test"]
    return task.fit(
        lambda own, how: Classifier(name, own, task.classes(seed), how), seed, settings.for_trainer(layers=3)
    )["test"]


def against_rivals(plan: OwnPlan, result: SearchResult) -> pd.DataFrame:
    """Test scores on the search's own splits, and the search's paired lead over each."""
    of_nodes, runs = isinstance(plan.data, Data), result.runs.set_index("seed")
    rivals = {"MLP": "mlp", "GCN": "gcn"} if of_nodes else {"No edges": "no_edges", "GCN": "gcn"}
    scores = {"One answer for all": runs.majority}
    for title, name in rivals.items():
        scores[title] = pd.Series({seed: _rival(name, result, seed, of_nodes) for seed in runs.index})
    rows = []
    for title, own in (scores | {SEARCH: runs.test}).items():
        lead, interval, _ = paired_difference(runs.test, own)
        gap = "" if title == SEARCH else f"{lead:+.3f}" + f" ± {interval:.3f}" * (len(own) > 1)
        rows.append((title, f"{own.mean():.3f}" + f" ± {own.std():.3f}" * (len(own) > 1), gap))
    return pd.DataFrame(rows, columns=["Model", f"Test {result.metric}", "The search less this, ± 95% interval"])


def save(plan: OwnPlan, result: SearchResult) -> pd.DataFrame:
    """Write predictions.csv and model.pt, both of the first seed's run, and return the predictions."""
    if plan.files:
        write_text(plan.folder / MARK, "".join(f"{name}: {value}\n" for name, value in plan.files.items()))
    predictions = result.predictions()
    write_text(plan.folder / "predictions.csv", tables.csv(predictions))
    result.model.save(plan.folder / "model.pt")
    return predictions


def describe(data: Any) -> str:
    """What was read, so that a misread column shows at once."""
    if not isinstance(data, Data):
        return f"{len(data):,} molecules. " + (
            f"Classes: {', '.join(data.class_names)}." if data.class_names else "A regression."
        )
    columns = list(
        dict.fromkeys(name.partition(" = ")[0] + " (categories)" * (" = " in name) for name in data.feature_names)
    )
    more = f", and {len(columns) - 12} more" * (len(columns) > 12)
    return (
        f"{data.num_nodes:,} nodes, of which {int((data.y < 0).sum()):,} have no label.\n"
        f"Classes: {', '.join(data.class_names)}.\nFeatures: {', '.join(columns[:12])}{more}."
    )
