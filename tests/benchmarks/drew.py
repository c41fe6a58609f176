"""Time DRew against its plain form on 128 real peptides: python -m tests.benchmarks.drew [KIND:LAYERS:WIDTH:NU ...]

The unit is one forward and backward pass. Memory is what the forward pass keeps for the backward one.
With a GPU, both forms run on it.
"""

import resource
import sys
import time

import torch
from torch_geometric.data import Batch

import drfkit
from drfkit.drew.cost import bytes_kept
from drfkit.drew.shells import shells_of
from tests.benchmarks.search import seconds
from tests.reference.drew import ListedHops, drew

CASES = ["gcn:23:42:1", "gcn:7:130:inf", "gin:17:53:1", "gin:7:130:inf"]
CASES += ["gatedgcn:17:83:1", "gatedgcn:7:129:inf"]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def peptides(hops):
    """A batch of 128, and its pairs and their distances as one edge list."""
    graphs = drfkit.load("peptides-func")
    chosen = torch.randperm(len(graphs), generator=torch.Generator().manual_seed(0))[:128]
    batch = drfkit.HopShells(hops)(graphs.batch(chosen))
    shells = shells_of(batch, hops, batch.num_nodes)
    pairs = [torch.stack(shells.pairs(k, "cpu")) for k in range(1, hops + 1)]
    distance = torch.arange(1, hops + 1).repeat_interleave(torch.tensor([hop.size(1) for hop in pairs]))
    return batch.to(DEVICE), torch.cat(pairs, dim=1).to(DEVICE), distance.to(DEVICE)


def measure(forward):
    kept = bytes_kept(forward)  # first, before there are buffers to reuse

    def step():
        (loss := forward()[:, 0].sum()).backward()
        loss.item()  # waits for the device

    return seconds(step, 3 if DEVICE == "cpu" else 7), kept / 1e9


def compare(kind, layers, width, nu):
    (batch, pairs, distance), model = peptides(layers), drfkit.DRew(kind, width, layers, nu).to(DEVICE)
    x = torch.randn(batch.num_nodes, width, requires_grad=True, device=DEVICE)  # as behind an encoder
    with drfkit.kernels.on_gpu(triton=True):
        fast, small = measure(lambda: model(x, batch))
    plain, large = measure(lambda: drew(model, x, ListedHops(pairs, distance), nu))
    return f"{1e3 * plain:.0f} ms, {large:.1f} GB | {1e3 * fast:.1f} ms, {small:.2f} GB | {plain / fast:.1f}x"


def preparation():
    graphs, transform = drfkit.load("peptides-func"), drfkit.HopShells(23)
    transform(graphs[0])
    start = time.perf_counter()
    shelled = [transform(graph) for graph in graphs]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Shells to 23 hops for {len(graphs)} peptides: {time.perf_counter() - start:.1f} s, peak {peak:.1f} GB")
    stock = seconds(lambda: Batch.from_data_list(shelled[:128]))
    afresh = seconds(lambda: transform(graphs.batch(range(128))))
    print(
        f"A batch of 128: {1e3 * stock:.0f} ms by PyG from stored shells, {1e3 * afresh:.0f} ms searching it afresh\n"
    )


if __name__ == "__main__":
    if not sys.argv[1:]:
        preparation()
    print("| Model | L | d | ν | Plain | drfkit | Ratio |\n|---|---|---|---|---|---|---|")
    for kind, layers, width, nu in (case.split(":") for case in sys.argv[1:] or CASES):
        result = compare(kind, int(layers), int(width), float(nu))
        print(f"| {kind} | {layers} | {width} | {nu} | {result} |", flush=True)
