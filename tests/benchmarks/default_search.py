"""The default search against every baseline: python -m tests.benchmarks.default_search [WORD ...]

Words select cases by name. These are the data on which the defaults were settled, though with other seeds where the
splits are drawn. Real data needs `DRFKIT_DATA`. To save time, the baselines stop after half their usual patience.
"""

import functools
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

import drfkit
from drfkit.baselines.nodes import BASELINES
from drfkit.datasets import GraphSet, generate
from drfkit.datasets.generated import motifs
from drfkit.plans.graph_classification import TABLE_5


def own(*parts):
    return Path(os.environ["DRFKIT_DATA"], "own", *parts)


def heterophilous(name):
    """As Platonov et al. publish them, with ten splits."""
    file = {key: torch.from_numpy(values) for key, values in np.load(own("graphs", f"{name}.npz")).items()}
    masks = {f"{part}_mask": file[f"{part}_masks"].T for part in ("train", "val", "test")}
    return Data(x=file["node_features"], edge_index=file["edges"].T, y=file["node_labels"], **masks)


def airports(country):
    """With one-hot ids as features."""
    ids, y = np.loadtxt(own("tables", f"labels-{country}-airports.txt"), int, skiprows=1).T
    ends = pd.Index(ids).get_indexer(np.loadtxt(own("tables", f"{country}-airports.edgelist"), int).ravel())
    return Data(x=torch.eye(len(ids)), edge_index=torch.from_numpy(ends).view(-1, 2).T, y=torch.from_numpy(y))


def gaussian(n, homophily, seed):
    """Dense features: noise around a centre for each class."""
    data, generator = generate(n, homophily, classes=3, degree=8, seed=seed), torch.Generator().manual_seed(seed)
    data.x = 0.25 * torch.randn(3, 24, generator=generator)[data.y] + torch.randn(n, 24, generator=generator)
    return data


def graph_set(kind):
    return GraphSet(kind, "class", kind, motifs(kind, 400, seed=400))


def case(make, *arguments, runs=3, split="stratified", metric=None):
    return functools.partial(make, *arguments), {"seeds": range(runs), "split": split, "metric": metric}


CASES = {
    "nodes: Cora": case(drfkit.load, "cora", runs=5),
    "nodes: chameleon": case(heterophilous, "chameleon_filtered", runs=10, split="given"),
    "nodes: Brazil": case(airports, "brazil", runs=10),
    "nodes: USA": case(airports, "usa", runs=10),
    "nodes: minesweeper": case(heterophilous, "minesweeper", split="given", metric="roc_auc"),
    "nodes: words": case(lambda: generate(400, 0.5, degree=4, words=20, seed=401), runs=6),
    "nodes: Gaussian": case(gaussian, 400, 0.1, 405, runs=6),
    "graphs: MUTAG": case(drfkit.load, "mutag", runs=10, split="folds"),
    "graphs: colours": case(graph_set, "colours"),
    "graphs: communities": case(graph_set, "communities"),
}
RIVALS = {"nodes": ([*BASELINES, "residual"], 50), "graphs": (["no_edges", *TABLE_5], 25)}  # with their patience


def score(name, model):
    """The mean test score in %. It prints the processor's seconds a run."""
    make, arguments = CASES[name]
    data, start = make(), time.process_time()
    if model == "search":
        runs = drfkit.search(data, **arguments).runs
    else:
        runs = drfkit.train(data, model, **arguments, patience=RIVALS[name.partition(":")[0]][1]).runs
    print(f"{name}, {model}: {100 * runs.test.mean():.1f}, {(time.process_time() - start) / len(runs):.1f} s")
    return 100 * runs.test.mean()


if __name__ == "__main__":
    for level, (rivals, _) in RIVALS.items():
        if names := [name for name in CASES if name.startswith(level) and all(word in name for word in sys.argv[1:])]:
            scores = {name: {model: score(name, model) for model in ["search", *rivals]} for name in names}
            table = pd.DataFrame(scores).round(6)
            ranked = table.assign(rank=table.rank(ascending=False).mean(axis=1)).sort_values("rank")
            print(ranked.round(1).to_string(), flush=True)
