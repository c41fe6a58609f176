"""Many small graphs in a few flat tensors, so that a batch is a handful of gathers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset

from ..storage import fingerprint
from .source import Tensors

PARTS = ("train", "val", "test")

# What each field has a row for. Edges and labelled pairs are [rows, 2] here, numbered within their graph.
LEVELS = {"x": "nodes", "pe": "nodes", "edge_index": "edges", "edge_attr": "edges", "edge_type": "edges"}
LEVELS |= {"edge_label_index": "pairs", "edge_label": "pairs"}
SIZED_BY = {"nodes": "x", "edges": "edge_index", "pairs": "edge_label_index"}


def flatten(graphs: Iterable[dict[str, Any]], part: Sequence[int] | np.ndarray) -> Tensors:
    """The tensors of a `GraphSet`, from each graph's fields and its place in `PARTS`. A graph's own y is one row."""
    columns: dict[str, list[np.ndarray]] = {}
    for graph in graphs:
        for name, value in graph.items():
            columns.setdefault(name, []).append(np.asarray(value))
    flat = {name: np.concatenate(values) for name, values in columns.items()}
    for level, name in SIZED_BY.items():
        if name in columns:
            flat[level] = np.cumsum([0, *map(len, columns[name])])
    for name, level in (("edge_index", "edges"), ("edge_label_index", "pairs")):
        if name in flat:
            size = np.repeat(np.diff(flat["nodes"]), np.diff(flat[level]))[:, None]
            if ((flat[name] < 0) | (flat[name] >= size)).any():
                raise ValueError(f"{name} names a node that its graph lacks.")
    return {name: torch.from_numpy(array) for name, array in (flat | {"part": np.asarray(part, np.int8)}).items()}


def check_statistics(tensors: Tensors, graphs: Sequence[int], mean_nodes: float, mean_edges: float) -> Tensors:
    """Refuse what is not the published data set. Edges count in both directions; the means may be off by 0.5%."""
    count = len(tensors["part"])
    nodes, edges = tensors["nodes"][-1].item() / count, tensors["edges"][-1].item() / count
    if count not in graphs or not np.allclose([nodes, edges], [mean_nodes, mean_edges], rtol=0.005):
        raise ValueError(
            f"They hold {count} graphs with a mean of {nodes:.2f} nodes and {edges:.2f} edges, but the published "
            f"data set has {graphs[0]} with {mean_nodes} and {mean_edges}."
        )
    return tensors


class GraphSet(Dataset):
    """A PyG data set. `splits` maps train, val and test to graph numbers, so `graphs[graphs.splits["val"]]` works.

    `task` says what y is: "multilabel", "regression", "qm9" or "class" for a graph, "nodes" for a class a node, and
    "links" for the labelled pairs `edge_label_index`. `version` keys the cache; by default, the edges do.
    """

    # Of the user's own molecules. A subset keeps its whole set's lists, which `indices()` points into.
    ids: list[str] | None = None
    smiles: list[str] | None = None  # canonical
    scaffolds: list[str] | None = None
    class_names: list[str] | None = None
    schema: Any = None

    def __init__(self, name: str, task: str, version: str, tensors: Tensors) -> None:
        super().__init__()
        self.name, self.task, self.tensors = name, task, tensors
        self.version = version or fingerprint(*(tensors[field] for field in ("nodes", "edges", "edge_index")))

    @property
    def splits(self) -> dict[str, Tensor]:
        part = self.tensors["part"][torch.as_tensor(self.indices())]
        return {name: (part == i).nonzero()[:, 0] for i, name in enumerate(PARTS)}

    def with_tensors(self, change: str, **tensors: Tensor) -> GraphSet:
        """A copy with some tensors added or replaced. `change` tells it from the original."""
        return GraphSet(self.name, self.task, f"{self.version} {change}", self.tensors | tensors)

    def only(self, members: np.ndarray) -> GraphSet:
        """A set of just these graphs, in their order here."""
        tensors, kept = self.tensors, np.isin(np.arange(self.len()), members)
        rows, smaller = {"graphs": kept}, {}
        for level in SIZED_BY.keys() & tensors.keys():
            sizes = tensors[level].diff().numpy()
            rows[level], smaller[level] = kept.repeat(sizes), np.cumsum([0, *sizes[kept]])
        levels = LEVELS | {"y": "nodes" if self.task == "nodes" else "graphs"}
        for name in tensors.keys() - SIZED_BY.keys():
            smaller[name] = tensors[name].numpy()[rows[levels.get(name, "graphs")]]
        change = f"only {fingerprint(kept.tobytes())}"
        return self.with_tensors(change, **{name: torch.from_numpy(array) for name, array in smaller.items()})

    def len(self) -> int:
        return len(self.tensors["part"])

    def get(self, index: int) -> Data:
        graph = self.batch([index])
        if not graph.x.size(1):
            graph.num_nodes, graph.x = len(graph.x), None
        del graph.batch, graph.ptr
        return graph

    def batch(self, graphs: Sequence[int] | np.ndarray) -> Data:
        """These graphs of the whole set, joined as PyG's `Batch` would join them, with `batch` and `ptr`."""
        chosen, rows, sizes = np.asarray(graphs), {}, {}
        for level in SIZED_BY.keys() & self.tensors.keys():
            start = self.tensors[level].numpy()
            sizes[level] = size = start[chosen + 1] - start[chosen]
            rows[level] = np.repeat(start[chosen] - size.cumsum() + size, size) + np.arange(size.sum())
        ptr = np.concatenate([[0], sizes["nodes"].cumsum()])
        fields = {"ptr": ptr, "batch": np.repeat(np.arange(len(chosen)), sizes["nodes"])}
        for name, level in (LEVELS | {"y": "nodes" if self.task == "nodes" else "graphs"}).items():
            if name in self.tensors:
                values = self.tensors[name].numpy().take(rows.get(level, chosen), axis=0)
                if name.endswith("index"):
                    values = (values + np.repeat(ptr[:-1], sizes[level])[:, None]).T
                fields[name] = np.ascontiguousarray(values, np.float32 if values.dtype.kind == "f" else np.int64)
        return Data(**{name: torch.from_numpy(values) for name, values in fields.items()})
