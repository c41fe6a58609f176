"""The default search against every baseline: python -m tests.benchmarks.default_search [WORD ...]

Words select cases by name. The defaults were settled on Cora, MUTAG and these generated sets of graphs, but on other
generated single graphs. Real data needs `DRFKIT_DATA`. To save time, every model stops after half its usual patience.
"""

import sys

import numpy as np
import pandas as pd
import torch

import drfkit
from drfkit.baselines.classifiers import fit_classifier
from drfkit.baselines.nodes import BASELINES
from drfkit.baselines.tuning import tune_baseline
from drfkit.datasets import GraphSet, generate
from drfkit.datasets.generated import motifs
from drfkit.plans.graph_classification import TABLE_5
from drfkit.training.full_graph import Training
from drfkit.training.graph_task import GraphTask, GraphTraining
from drfkit.training.task import NodeTask


def gaussian(n, homophily, seed):
    """Dense features: noise around a centre for each class."""
    data, generator = generate(n, homophily, classes=3, degree=8, seed=seed), torch.Generator().manual_seed(seed)
    data.x = 0.25 * torch.randn(3, 24, generator=generator)[data.y] + torch.randn(n, 24, generator=generator)
    return data


def graph_set(kind):
    return GraphSet(kind, "class", kind, motifs(kind, 400, seed=400))


# Each with its split and number of runs.
CASES = {
    "nodes: Cora": (lambda: drfkit.load("cora"), "stratified", 5),
    "nodes: words, h = 0.8": (lambda: generate(400, 0.8, degree=4, seed=400), "stratified", 6),
    "nodes: words, h = 0.5": (lambda: generate(400, 0.5, degree=4, words=20, seed=401), "stratified", 6),
    "nodes: words, h = 0.2": (lambda: generate(400, 0.2, degree=4, words=20, seed=402), "stratified", 6),
    "nodes: words, structured": (lambda: generate(400, 0.1, structured=True, seed=403), "stratified", 6),
    "nodes: Gaussian, h = 0.6": (lambda: gaussian(400, 0.6, 404), "stratified", 6),
    "nodes: Gaussian, h = 0.1": (lambda: gaussian(400, 0.1, 405), "stratified", 6),
    "graphs: MUTAG": (lambda: drfkit.load("mutag"), "folds", 10),
    "graphs: colours": (lambda: graph_set("colours"), "stratified", 3),
    "graphs: mixture": (lambda: graph_set("mixture"), "stratified", 3),
    "graphs: communities": (lambda: graph_set("communities"), "stratified", 3),
}


def baseline_accuracy(name, data, split, seeds, **settings):
    if not isinstance(data, GraphSet):
        task = NodeTask(data, split, seeds, "cpu")
        return np.mean([tune_baseline(name, task, seed, Training(**settings))[0]["test"] for seed in seeds])
    task, training = GraphTask(data, split, seeds, "cpu"), GraphTraining(**settings)
    return np.mean([fit_classifier(name, task, seed, training, layers=3)["test"] for seed in seeds])


def accuracies(case):
    """Mean test accuracy in % of the default search and each baseline, on the same splits."""
    make, split, runs = CASES[case]
    data, seeds = make(), range(runs)
    names, patience = (["no_edges", *TABLE_5], 25) if isinstance(data, GraphSet) else (BASELINES, 50)
    means = {"search": drfkit.search(data, seeds, split=split, patience=patience).runs.test.mean()}
    return 100 * pd.Series(
        means | {name: baseline_accuracy(name, data, split, seeds, patience=patience) for name in names}
    )


if __name__ == "__main__":
    for level in ("nodes", "graphs"):
        cases = [case for case in CASES if case.startswith(level) and all(word in case for word in sys.argv[1:])]
        if cases:
            table = pd.DataFrame({case.partition(": ")[2]: accuracies(case) for case in cases}).round(6)
            ranked = table.assign(rank=table.rank(ascending=False).mean(axis=1)).sort_values("rank")
            print(ranked.round(1).to_string(), flush=True)
