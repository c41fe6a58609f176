"""A user's PyG data set, or list of graphs, as a checked `GraphSet`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import checks
from .graph_set import PARTS, GraphSet, flatten


def _table(values: Any, rows: int, name: str) -> np.ndarray:
    """[rows, columns]: float32 for numbers, and int64 for categories."""
    if not isinstance(values, Tensor) or values.dim() not in (1, 2) or len(values) != rows:
        raise ValueError(f"{name} must be a tensor with {rows} rows, not {checks.describe(values)}.")
    dense = (values if values.layout == torch.strided else values.to_dense()).detach().cpu()
    table = (dense.long() if checks.integral(dense) else dense.float()).numpy()
    if not np.isfinite(table).all():
        raise ValueError(f"{name} holds NaN or infinite values.")
    return table if table.ndim == 2 else table[:, None]


def fields_of(graph: Any) -> dict[str, np.ndarray]:
    """x, perhaps of no columns; each edge once in each direction, as [edges, 2]; and edge_attr if there is one."""
    if not isinstance(graph, Data):
        raise ValueError(f"It must be a PyG Data object, not {type(graph).__name__}.")
    n = checks.whole("The number of nodes", graph.num_nodes)
    u, v = checks.edges(graph.edge_index, n).cpu().numpy()
    pairs, first = np.unique(np.concatenate([u * n + v, v * n + u]), return_index=True)
    fields = {"x": np.zeros((n, 0), np.float32) if graph.x is None else _table(graph.x, n, "x")}
    fields["edge_index"] = np.stack(np.divmod(pairs, n), axis=1)
    if graph.edge_attr is not None:
        fields["edge_attr"] = _table(graph.edge_attr, len(u), "edge_attr")[first % max(len(u), 1)]
    return fields


def _target(y: Any) -> np.ndarray:
    if not isinstance(y, Tensor) or not y.numel() or y.dim() > 2 or (y.dim() == 2 and len(y) > 1):
        raise ValueError(f"y must be the whole graph's class or targets, as one row, not {checks.describe(y)}.")
    if checks.integral(y) and y.dim() == 1 and len(y) > 1 and y.max() > 1:
        raise ValueError(f"y has {len(y)} class numbers. A set of graphs needs one label for each graph.")
    y = y.detach().cpu()
    return (y.double() if y.is_floating_point() else y.long()).numpy().reshape(1, -1)


def collect(data: Any) -> GraphSet:
    """A data set's own split is kept if it has `splits`, or OGB's `get_idx_split`.

    The task is "" if the data does not say it. y is then [graphs, targets], of integers if every graph's is.
    """
    if isinstance(data, GraphSet) and data.task in ("nodes", "links"):
        raise ValueError(f"{data.name} labels {data.task}, but a search on a set of graphs needs a label a graph.")
    task = data.task.replace("qm9", "regression") if isinstance(data, GraphSet) else ""
    if task and data._indices is None:
        return GraphSet(data.name, task, data.version, data.tensors)
    if not hasattr(data, "__getitem__") or isinstance(data, str | dict | Tensor) or not len(data):
        raise ValueError(f"data must be a PyG Data object, or a data set or list of them, not {data!r:.60}.")
    graphs: list[dict[str, np.ndarray]] = []
    for number in range(len(data)):
        try:
            graph = data[number]
            graphs.append(fields_of(graph) | {"y": _target(graph.y)})
            forms = [
                {name: (a.shape[1], name == "y" or a.dtype.kind) for name, a in graphs[i].items()} for i in (0, -1)
            ]
            if odd := dict(forms[0].items() ^ forms[1].items()):
                raise ValueError(f"Its {', '.join(odd)} differs from graph 0's in width, type or presence.")
        except ValueError as error:
            raise ValueError(f"Graph {number}: {error}") from None
    part = np.full(len(graphs), -1)
    whole_ogb = hasattr(data, "get_idx_split") and getattr(data, "_indices", None) is None
    for name, members in (data.get_idx_split() if whole_ogb else getattr(data, "splits", {})).items():
        part[np.asarray(members)] = PARTS.index(name.replace("valid", "val"))
    return GraphSet("graphs", task, "", flatten(graphs, part))
