"""A set of graphs, or a task on one graph, after a rewiring. Its edges replace the input's, and are read as undirected.

An added node or edge has zeros for numbers and for positional encodings, and a new category for categories.
"""

import copy
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .. import checks, graphs
from ..datasets import GraphSet
from ..datasets.added_nodes import WithAddedNodes, moved_rows
from ..datasets.source import Tensors
from ..layers.graph_inputs import DEGREES, Inputs
from ..mpnndrf.neighbours import Unlabelled, edges_and_sizes
from ..training.seeding import seeded
from ..training.task import NodeTask

GRAPHS_AT_ONCE = 2048


def rewired_graph(name: str, graph: Unlabelled) -> tuple[Tensor, list[int]]:
    """Each edge once in each direction, and each graph's number of nodes. Every run draws the same random numbers."""
    with seeded(0):
        edges, sizes = edges_and_sizes(name, graph)
    return graphs.undirected(edges, sum(sizes)), sizes


def rewired_task(task: NodeTask, name: str | None) -> NodeTask:
    """With the splits that it had. An added node is in no part."""
    if name is None:
        return task
    edges, (size,) = rewired_graph(name, Unlabelled(task.x, task.edge_index))
    rewired, added = copy.copy(task), size - len(task.x)

    def padded(values: np.ndarray) -> np.ndarray:
        return np.pad(values, (0, added), constant_values=-1)

    rewired.x, rewired.edge_index, rewired._prepared = checks.features(F.pad(task.x, (0, 0, 0, added))), edges, {}
    rewired.y, rewired.targets = padded(task.y), padded(task.targets)
    rewired.parts = {seed: padded(part) for seed, part in task.parts.items()}
    return rewired


def _sources(old: np.ndarray, new: np.ndarray) -> Tensor:
    """The first place in `old` of each of `new`, or -1."""
    keys, first = np.unique(np.append(old, np.iinfo(np.int64).max), return_index=True)
    place = np.searchsorted(keys, new)
    return torch.from_numpy(np.where(keys[place] == new, first[place], -1))


def _parts(given: GraphSet, name: str, remember: bool) -> Iterator[Tensors]:
    """Some graphs at a time: their sizes and edges, and the input's row for each node and edge, or -1 if it is new."""
    inputs = Inputs.of(given)
    for first in range(0, len(given), GRAPHS_AT_ONCE):
        batch = given.batch(np.arange(first, min(first + GRAPHS_AT_ONCE, len(given))))
        edges, sizes = rewired_graph(name, Unlabelled(inputs(batch), batch.edge_index, None, batch.batch, remember))
        ptr, n = torch.tensor([0, *sizes]).cumsum(0), sum(sizes)
        moved, graph = moved_rows(batch, ptr), torch.searchsorted(ptr[1:], edges[0], right=True)
        u, v = moved[batch.edge_index].numpy()
        node_rows = _sources(moved.numpy(), np.arange(n))
        edge_rows = _sources(np.concatenate([u * n + v, v * n + u]), (edges[0] * n + edges[1]).numpy())
        yield {
            "nodes": ptr.diff(),
            "edges": graph.bincount(minlength=len(sizes)),
            "edge_index": (edges - ptr[graph]).T.int(),
            "node_rows": torch.where(node_rows < 0, -1, node_rows + given.tensors["nodes"][first]),
            "edge_rows": torch.where(edge_rows < 0, -1, edge_rows % max(len(u), 1) + given.tensors["edges"][first]),
        }


def _taken(values: Tensor, rows: Tensor) -> Tensor:
    """Row -1 is that of something added."""
    numbers = values.is_floating_point()
    filler = values.new_zeros(1, *values.shape[1:]) if numbers else values.amax(0, keepdim=True).int() + 1
    return torch.cat([values, filler])[rows]


def rewired_set(given: GraphSet, name: str | None, remember: bool = True) -> GraphSet:
    """An edge that the input has keeps its features. Graphs without node features keep their input degrees as such."""
    if name is None:
        return given
    parts, tensors = list(_parts(given, name, remember)), dict(given.tensors)
    joined = {field: torch.cat([part[field] for part in parts]) for field in parts[0]}
    if not tensors["x"].size(1):
        receivers = given.batch(np.arange(len(given))).edge_index[1]
        tensors["x"] = receivers.bincount(minlength=len(tensors["x"])).clamp(max=DEGREES - 1).unsqueeze(1)
    rows = dict.fromkeys(("x", "pe"), "node_rows") | dict.fromkeys(("edge_attr", "edge_type"), "edge_rows")
    tensors |= {field: _taken(tensors[field], joined[rows[field]]) for field in rows.keys() & tensors.keys()}
    tensors |= {level: F.pad(joined[level].cumsum(0), (1, 0)) for level in ("nodes", "edges")}
    tensors["edge_index"], version = joined["edge_index"], f"{given.version} {name}"
    if (joined["node_rows"] >= 0).all():
        return GraphSet(given.name, given.task, version, tensors)
    if given.task == "nodes":
        del tensors["y"]
    return WithAddedNodes(given, version, tensors)
