"""Every public function, on an input and one ten times larger: python -m tests.benchmarks.everything [commands]

`commands` times the command line instead, each in a fresh process. Rewirings are never read from the cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.nn import GCN

import drfkit
from drfkit import encodings, metrics, rewiring
from drfkit.datasets import GraphSet, generate, generated
from drfkit.locations import REFERENCE


def timed(call):
    with tempfile.TemporaryDirectory() as os.environ["DRFKIT_CACHE"]:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start


def calls(scale, folder):
    """Each call's name, with its input at scale 1."""
    data, small = generate(int(1000 * scale), 0.7), generate(max(8, int(100 * scale)), 0.7, features=4)
    edges, n, tiny = data.edge_index, data.num_nodes, generate(max(4, int(20 * scale)), 0.7, features=4)
    graphs = GraphSet("", "class", "", generated.motifs("rings", max(20, int(100 * scale))))
    pd.DataFrame(edges.T, columns=["source", "target"]).to_csv(folder / "e.csv")
    pd.DataFrame(data.x[:, :20] * 0.5).assign(label=data.y).to_csv(folder / "n.csv")
    model = drfkit.MpnnDRF("first_order/sys_norm/sum/none x2 -> last", 200, 4).eval()
    gcn = GCN(4, 16, 2, 4).eval()
    drew, shells = drfkit.DRew("gcn", 42, 7), drfkit.HopShells(7)
    batch, mpnn = shells(graphs.batch(range(len(graphs)))), drfkit.SmoothMPNN(4, 2)
    shutil.copytree(REFERENCE / "runs/texas/mpnndrf", records := folder / "runs/texas/mpnndrf", dirs_exist_ok=True)
    for file in sorted(records.iterdir())[max(2, int(50 * scale)) :]:
        file.unlink()
    runs = drfkit.load_runs(folder, stale=True)
    return {
        "read_graph | 1,000 nodes, 20 columns": lambda: drfkit.read_graph(folder / "e.csv", folder / "n.csv"),
        "diagnose | 1,000 nodes": lambda: drfkit.diagnose(data),
        "search, 20 epochs | 1,000 nodes": lambda: drfkit.search(data, epochs=20),
        "search, 3 epochs | 100 graphs": lambda: drfkit.search(graphs, epochs=3),
        "MpnnDRF | 1,000 nodes": lambda: model(data),
        "two_hop | 1,000 nodes": lambda: rewiring.two_hop(edges, n),
        "knn | 1,000 nodes": lambda: rewiring.knn(data.x, 6),
        "diffusion | 1,000 nodes": lambda: rewiring.diffusion(edges, n, 10),
        "laplacian | 1,000 nodes": lambda: encodings.laplacian(edges, n, 16),
        "random_walk | 1,000 nodes": lambda: encodings.random_walk(edges, n, 16),
        "HopShells | 100 graphs": lambda: shells(graphs.batch(range(len(graphs)))),
        "DRew, with backward | 100 graphs": lambda: drew(torch.ones(batch.num_nodes, 42), batch).sum().backward(),
        "mad | 1,000 nodes": lambda: metrics.mad(data.x),
        "homophily | 1,000 nodes": lambda: metrics.homophily(edges, data.y),
        "group_influence | 100 nodes": lambda: metrics.group_influence(
            lambda x: gcn(x, small.edge_index), small.x, small.y
        ),
        "commute_time | 100 nodes": lambda: metrics.commute_time(small.edge_index, small.num_nodes),
        "mixing_bound | 100 nodes": lambda: metrics.mixing_bound(small.edge_index, small.num_nodes, 4),
        "measured_mixing | 20 nodes": lambda: metrics.measured_mixing(lambda x: mpnn(x, tiny.edge_index), tiny.x),
        "load_runs | 50 records": lambda: drfkit.load_runs(folder),
        "compare | 50 records": lambda: drfkit.compare(runs, runs),
    }


def functions():
    columns = []
    for scale in (0.05, 1, 10):  # the first loads the compiled kernels
        with tempfile.TemporaryDirectory() as folder:
            columns.append({name: timed(call) for name, call in calls(scale, Path(folder)).items()})
    for name in columns[0]:
        print(f"| {name} | {1e3 * columns[1][name]:,.1f} | {1e3 * columns[2][name]:,.1f} |")


def commands():
    search = "import drfkit; drfkit.search(drfkit.load('demo_homophilic'), epochs=1)"
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            "--help",
            "init mine",
            "data",
            "data cora",
            "status lrgb",
            "status --profile paper",
            "run tour",
            "run node_classification --profile reference",
        ]
        each = [["-c", "import drfkit"], ["-c", search], *(["-m", "drfkit", *line.split()] for line in lines)]
        for words, compiled in [*((words, {}) for words in each), (each[1], {"NUMBA_CACHE_DIR": folder})]:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, *words], cwd=folder, env=os.environ | compiled, check=True, capture_output=True
            )
            print(
                f"{' '.join(words[1:])}{', compiling' * len(compiled)}: {time.perf_counter() - start:.1f} s", flush=True
            )


if __name__ == "__main__":
    commands() if sys.argv[1:] else functions()
