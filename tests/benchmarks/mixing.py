"""Time the measures of over-squashing, and the ZINC models: python -m tests.benchmarks.mixing"""

import time

import numpy as np
import torch
from torch_geometric.nn import GCN

import drfkit
from drfkit import metrics
from drfkit.baselines.zinc import MATRICES, width_for
from tests.benchmarks.search import seconds
from tests.reference.influence import plain_influence
from tests.reference.stock_mixing import StockNetwork
from tests.reference.trainers import trainer_for


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def commute_times(zinc):
    molecules = list(zinc)
    _, taken = timed(lambda: [metrics.commute_time(graph.edge_index, graph.num_nodes) for graph in molecules])
    print(f"Commute times of {len(molecules)} molecules: {taken:.1f} s")


def influence(name):
    """A stock two-layer GCN of width 64. The plain way is timed on 20 nodes, and scaled to as many as ours used."""
    torch.manual_seed(0)
    data = drfkit.load(name)
    model, nodes = GCN(data.num_features, 64, 2, int(data.y.max()) + 1).eval(), torch.randperm(data.num_nodes)[:20]

    def f(x):
        return model(x, data.edge_index)

    share, fast = timed(lambda: metrics.group_influence(f, data.x, data.y))
    exact, plain = timed(lambda: plain_influence(f, data.x, nodes))
    packed = metrics.jacobian_influence(f, data.x, torch.cat([nodes, torch.arange(500)]))[:20]
    plain *= share.nodes / len(nodes)
    print(
        f"I_Group on {name}: {share:.3f} ± {share.standard_error:.4f} from {share.nodes} nodes in {fast:.1f} s; "
        f"plainly {plain:.0f} s, {plain / fast:.0f}x. Relative gap: {(packed - exact).abs().max() / exact.max():.0e}"
    )


def zinc_step(zinc, method, size):
    """Ours includes finding the shells."""
    run = trainer_for(method, zinc, kind="zinc", layers=11, hidden=width_for(method, 11))
    batch, stock = run.graphs.batch(np.arange(size)), StockNetwork(run.model)
    fast = seconds(lambda: run.model(drfkit.HopShells(1)(batch)).sum().backward(), repeats=25)
    plain = seconds(lambda: stock(batch).sum().backward(), repeats=25)
    print(f"{method}, {size} molecules: stock {1e3 * plain:.1f} ms, ours {1e3 * fast:.1f} ms, {plain / fast:.1f}x")


if __name__ == "__main__":
    zinc = drfkit.load("zinc")
    for method in MATRICES:
        for size in (32, 128):
            zinc_step(zinc, method, size)
    commute_times(zinc)
    for name in ("citeseer", "pubmed"):
        influence(name)
