"""Time the search against the full mixture: python -m tests.benchmarks.search [GRAPH:SEEDS ...]

The unit is one run's cost of one search epoch plus one retraining epoch at depth 4, evaluation included. Like the
released program, the reference computes its whole mixture in both phases. It mixes five neighbour graphs, as that
program does, while drfkit searches all seven.
"""

import sys
import time
from statistics import median

import torch
import torch.nn.functional as F

import drfkit
from drfkit.mpnndrf.neighbours import ENCODINGS, Unlabelled, rewire
from drfkit.mpnndrf.supernet import node_classifier
from drfkit.training.lockstep import Streams
from tests.reference.mixture import full_mixture, gumbel_sample, with_loops

EPOCHS = 100
CASES = ["wisconsin:30", "wisconsin:1", "actor:1", "citeseer:1"]
RELEASED = ("first_order", "high_order", "attr_rewire", "lepe_rewire", "rwse_rewire")


def seconds(step, repeats=3):
    """The median time, after a call to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def plain_seconds(data):
    graphs = [with_loops(rewire(name, data.x, data.edge_index), data.num_nodes) for name in RELEASED]
    encodings = {name: getattr(Unlabelled(data.x, data.edge_index), name) for name in ENCODINGS}
    model = node_classifier(Streams([0]), data.num_features, int(data.y.max()) + 1, 4, drfkit.Space(RELEASED))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    alpha, allowed = model.controller.log_alpha, torch.from_numpy(model.controller.allowed)

    def forward(keep):
        sample = gumbel_sample(alpha[0], model.streams.gumbel(*allowed.shape)[0], allowed, 0.5)
        return full_mixture(model, 0, data.x, graphs, encodings, sample, keep)

    def epoch():
        optimiser.zero_grad()
        F.cross_entropy(forward(F.dropout(torch.ones(data.num_nodes, 64))), data.y).backward()
        optimiser.step()
        with torch.no_grad():
            (forward(1).argmax(1) == data.y).sum().item()

    return 2 * seconds(epoch)


def fast_seconds(data, runs):
    """Whole calls, so checking the input and reading the cached rewirings are included."""
    settings = {"split": "stratified", "strategy": "paper", "layers": 4, "epochs": EPOCHS, "patience": None}
    return seconds(lambda: drfkit.search(data, seeds=range(runs), **settings)) / runs / EPOCHS


if __name__ == "__main__":
    print("| Graph | Seeds | Full mixture | drfkit | Ratio |\n|---|---|---|---|---|")
    for name, runs in (case.split(":") for case in sys.argv[1:] or CASES):
        data = drfkit.load(name)
        fast, plain = fast_seconds(data, int(runs)), plain_seconds(data)
        print(f"| {name} | {runs} | {1e3 * plain:,.0f} ms | {1e3 * fast:.2f} ms | {plain / fast:.0f}x |", flush=True)
