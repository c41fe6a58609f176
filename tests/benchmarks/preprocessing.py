"""Rewirings and encodings beside PyG's: python -m tests.benchmarks.preprocessing [pyg|agreement|scale]

pyg:        on Cora, PubMed and the first 1,000 molecules of molhiv. PyG transforms those one by one, as it must.
agreement:  the approximations for large graphs, against the exact results, on graphs small enough to have both.
scale:      a short default search on a generated graph of 200,000 nodes, from an empty cache.
"""

import os
import resource
import sys
import tempfile
import time

import torch
import torch.nn.functional as F
from torch_geometric import transforms
from torch_geometric.data import Batch, Data

import drfkit
from drfkit import encodings, rewiring
from drfkit.datasets import generate

from .search import seconds


def gdc(method, exact, **settings):
    top = {"method": "topk", "k": 10, "dim": 0} if exact else {"method": "threshold", "avg_degree": 10}
    return transforms.GDC(diffusion_kwargs={"method": method, **settings}, sparsification_kwargs=top, exact=exact)


def torch_knn(data):
    """PyG's own kNN needs a compiled extension."""
    unit = F.normalize(data.x)
    return [(part @ unit.T).topk(min(6, len(unit))).indices for part in unit.split(2048)]


def pyg_laplacian(data):
    return transforms.AddLaplacianEigenvectorPE(min(16, data.num_nodes - 1), is_undirected=True)(data)


# Ours, and PyG's on one large graph and on small ones. Its exact diffusion is dense, and so too slow on PubMed.
OPERATIONS = {
    "two_hop": (lambda d: rewiring.two_hop(d.edge_index, d.num_nodes, pruned=False), transforms.TwoHop()),
    "knn": (lambda d: rewiring.knn(d.x, 5, d.batch), torch_knn),
    "diffusion, ppr": (
        lambda d: rewiring.diffusion(d.edge_index, d.num_nodes, 10, batch=d.batch),
        lambda d: (gdc("ppr", True, alpha=0.15) if d.num_nodes < 5000 else gdc("ppr", False, alpha=0.15, eps=1e-4))(d),
    ),
    "diffusion, heat": (
        lambda d: rewiring.diffusion(d.edge_index, d.num_nodes, 10, "heat", batch=d.batch),
        lambda d: gdc("heat", True, t=4)(d),
    ),
    "laplacian": (lambda d: encodings.laplacian(d.edge_index, d.num_nodes, 16), pyg_laplacian),
    "random_walk": (
        lambda d: encodings.random_walk(d.edge_index, d.num_nodes, 16, batch=d.batch),
        transforms.AddRandomWalkPE(16),
    ),
}
TOO_SLOW = {("PubMed", "diffusion, heat"), ("PubMed", "random_walk")}


def beside_pyg(words):
    def bare(graph):
        return Data(x=graph.x.float(), edge_index=graph.edge_index)

    inputs = {name: [bare(drfkit.load(name))] for name in ("Cora", "PubMed")}
    inputs["molecules"] = [bare(graph) for graph in drfkit.load("molhiv")[:1000]]
    gdc("ppr", False, alpha=0.15, eps=1e-4)(inputs["Cora"][0])  # compiles
    for name, (ours, theirs) in OPERATIONS.items():
        theirs(inputs["molecules"][0])
        for title, graphs in inputs.items():
            if all(word in f"{name} {title}" for word in words) and (words or (title, name) not in TOO_SLOW):
                whole = graphs[0] if len(graphs) == 1 else Batch.from_data_list(graphs)
                fast, start = seconds(lambda: ours(whole), 1), time.perf_counter()  # noqa: B023
                for graph in graphs:
                    theirs(graph)
                print(f"{name}, {title}: drfkit {fast:.3f} s, PyG {time.perf_counter() - start:.3f} s", flush=True)


def agreement(words):
    for name, data in {"PubMed": drfkit.load("pubmed"), "generated": generate(20_000, 0.7, degree=8)}.items():
        edges, n, agreement = data.edge_index, data.num_nodes, {}
        for kernel in ("ppr", "heat"):
            a, b = (rewiring.diffusion(edges, n, 10, kernel, exact=exact) for exact in (True, False))
            agreement[f"{kernel}: edges kept"] = torch.isin(a[0] * n + a[1], b[0] * n + b[1]).float().mean()
        a, b = (encodings.random_walk(edges, n, 16, exact=exact) for exact in (True, False))
        agreement["random_walk: relative error"] = (a - b).norm() / a.norm()
        a, b = (encodings.laplacian(edges, n, 16, exact=exact) for exact in (True, False))
        largest = (a[:, -1] != 0) & (b[:, -1] != 0)
        agreement["laplacian: share of the exact span"] = (a[largest].T @ b[largest]).square().sum() / 16
        print(name, {key: round(value.item(), 4) for key, value in agreement.items()}, flush=True)


def scale(words):
    data = generate(int(words[0]) if words else 200_000, 0.7, degree=8)
    with tempfile.TemporaryDirectory() as os.environ["DRFKIT_CACHE"]:
        start = time.perf_counter()
        result = drfkit.search(data, seeds=[0], layers=2, epochs=20)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{time.perf_counter() - start:.0f} s, {peak:.1f} GB at the peak, test accuracy {result.runs.test[0]:.3f}")


if __name__ == "__main__":
    {"pyg": beside_pyg, "agreement": agreement, "scale": scale}[sys.argv[1]](sys.argv[2:])
