"""The default search against MLP and GCN: python -m tests.benchmarks.default_search

These generated graphs are not the ones that the defaults were settled on. Cora is, and needs `DRFKIT_DATA`.
"""

import sys

import numpy as np
import torch

import drfkit
from drfkit.datasets import generate
from drfkit.training.baseline import fit_baseline
from drfkit.training.full_graph import Training
from drfkit.training.task import NodeTask


def gaussian(n, homophily, seed):
    """Dense features: noise around a centre for each class."""
    data, generator = generate(n, homophily, classes=3, degree=8, seed=seed), torch.Generator().manual_seed(seed)
    data.x = 0.25 * torch.randn(3, 24, generator=generator)[data.y] + torch.randn(n, 24, generator=generator)
    return data


def cases():
    """(name, graph, seeds)"""
    yield "Cora", drfkit.load("cora"), 10
    for seed, h in enumerate((0.9, 0.7, 0.5, 0.3, 0.1), start=200):
        yield f"Words, 1,500 nodes, h = {h}", generate(1500, h, classes=5, signal=0.3, seed=seed), 5
        yield f"Gaussian, 800 nodes, h = {h}", gaussian(800, h, seed), 10
        yield f"Words, 250 nodes, h = {h}", generate(250, h, degree=4, features=600, words=40, seed=seed), 30


def accuracies(data, seeds, **settings):
    """Mean test accuracy of MLP, GCN and the default search on the same splits."""
    task, training = NodeTask(data, "stratified", seeds, "cpu"), Training(**settings)
    rivals = [np.mean([fit_baseline(name, task, s, training)["test"] for s in seeds]) for name in ("mlp", "gcn")]
    return *rivals, drfkit.search(data, seeds=seeds, split="stratified", **settings).runs.test.mean()


if __name__ == "__main__":
    print("| Graph | Runs | MLP | GCN | Default search | Lead |\n|---|---|---|---|---|---|")
    for name, data, runs in cases():
        if all(word in name for word in sys.argv[1:]):
            mlp, gcn, ours = 100 * np.array(accuracies(data, range(runs)))
            print(f"| {name} | {runs} | {mlp:.1f} | {gcn:.1f} | {ours:.1f} | {ours - max(mlp, gcn):+.1f} |", flush=True)
