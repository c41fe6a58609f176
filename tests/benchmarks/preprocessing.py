"""Time every rewiring and encoding of one graph, from an empty cache: python -m tests.benchmarks.preprocessing GRAPH"""

import os
import resource
import sys
import tempfile
import time

import drfkit
from drfkit.models.neighbours import neighbourhoods


def prepare(data):
    space = drfkit.Space()
    neighbourhoods(drfkit.kernels.Features.of(data.x), data.edge_index, space.neighbours, space.weights)


if __name__ == "__main__":
    data = drfkit.load(sys.argv[1])
    with tempfile.TemporaryDirectory() as os.environ["DRFKIT_CACHE"]:
        prepare(drfkit.load("demo_homophilic"))  # loads the compiled kernels
        start = time.perf_counter()
        prepare(data)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{sys.argv[1]}: {time.perf_counter() - start:.1f} s, {peak:.1f} GB at the process's peak")
