"""The cost of the remedies, in CPU time: python -m tests.benchmarks.remedies

Ten edges for each of ZINC's 12,000 molecules, one graph at a time, must take under 30 s, and 50 for Cora under 10 s.
"""

import functools
import time

import drfkit
from drfkit import rewiring


def main():
    for name, graphs, add, target in [("ZINC", drfkit.load("zinc"), 10, 30), ("Cora", [drfkit.load("cora")], 50, 10)]:
        inputs = [(graph.edge_index, graph.num_nodes) for graph in graphs]
        remedies = {
            "virtual_node": rewiring.virtual_node,
            f"fosr, {add} edges": functools.partial(rewiring.fosr, add=add),
            f"resistance, {add} edges": functools.partial(rewiring.resistance, add=add),
        }
        for title, rewire in remedies.items():
            start = time.process_time()
            for edges, n in inputs:
                rewire(edges, n)
            print(f"{name}, {title}: {time.process_time() - start:.3f} s (target {target} s)", flush=True)


if __name__ == "__main__":
    main()
