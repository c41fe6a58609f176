"""Time a search epoch on a set of graphs against the full mixture: python -m tests.benchmarks.graph_search [SET ...]

Both train at depth 4 and width 32 on batches of 64. The full mixture is timed on a few batches and scaled to the epoch.
It mixes five neighbour graphs, as the released program does for nodes, and its batches are collated beforehand. drfkit
searches seven, and its time includes batching and evaluation. `molhiv` times only rewiring and encoding.
"""

import os
import resource
import sys
import tempfile
import time

import torch
import torch.nn.functional as F
from torch_geometric.data import Batch

import drfkit
from drfkit.mpnndrf.phases import GraphPhases
from drfkit.mpnndrf.settings import GraphSearch
from drfkit.training.graph_task import GraphTask
from tests.reference.mixture import graph_mixture, gumbel_sample, rewired_alone

from .search import RELEASED, seconds

EPOCHS, BATCHES = 5, 2


def phases_of(name, **settings):
    return GraphPhases(GraphTask(drfkit.load(name), "folds", 0, "cpu"), GraphSearch(**settings))


def fast_seconds(name):
    phases = phases_of(name, epochs=EPOCHS, patience=None)
    return seconds(lambda: list(phases.one_shot(4)), repeats=1) / EPOCHS


def plain_seconds(name):
    phases = phases_of(name)
    model, graphs = phases.model(0, None, space=drfkit.Space(RELEASED), layers=4), phases.task.graphs
    controller, optimiser = model.net.controller, torch.optim.Adam(model.parameters())
    training = torch.from_numpy(phases.task.parts[0] == 0).nonzero()[:, 0]
    drawn = training[torch.randperm(len(training), generator=torch.Generator().manual_seed(0))].split(64)[:BATCHES]
    batches = [Batch.from_data_list(rewired_alone(graphs[members], RELEASED)) for members in drawn]

    def steps():
        for batch in batches:
            noise = controller.streams.gumbel(*controller.allowed.shape)[0]
            sample = gumbel_sample(controller.log_alpha[0], noise, ~controller.barred, 0.5)
            optimiser.zero_grad()
            F.cross_entropy(graph_mixture(model, batch, sample), batch.y).backward()
            optimiser.step()

    return (
        seconds(steps, repeats=1)
        * graphs.tensors["nodes"].diff()[training].sum().item()
        / sum(len(b.x) for b in batches)
    )


def rewiring_seconds(name):
    phases, space = phases_of(name), drfkit.Space()
    start = time.perf_counter()
    phases.graphs(space.neighbours, space.weights)
    return time.perf_counter() - start


if __name__ == "__main__":
    for name in sys.argv[1:] or ["molhiv", "proteins", "nci109"]:
        with tempfile.TemporaryDirectory() as os.environ["DRFKIT_CACHE"]:
            if name == "molhiv":
                taken = rewiring_seconds(name)
                print(f"{name}: {taken:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")
            else:
                fast, plain = fast_seconds(name), plain_seconds(name)
                print(f"{name}: full mixture {plain:.1f} s, drfkit {fast:.2f} s, {plain / fast:.0f}x", flush=True)
