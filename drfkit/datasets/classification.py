"""The graph classification data sets: TUDataset (Morris et al., 2020) and ogbg-molhiv (Hu et al., NeurIPS 2020)."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from .graph_set import check_statistics
from .source import Source, Tensors

# Each set's name in TUDataset, then its graphs, mean nodes and mean directed edges as published there.
TU = {
    "D&D": ("DD", 1178, 284.32, 1431.32),
    "PROTEINS": ("PROTEINS", 1113, 39.06, 145.64),
    "IMDB-B": ("IMDB-BINARY", 1000, 19.77, 193.06),
    "IMDB-M": ("IMDB-MULTI", 1500, 13.00, 131.88),
    "COX2": ("COX2", 467, 41.22, 86.90),
    "NCI109": ("NCI109", 4127, 29.68, 64.26),
    "MUTAG": ("MUTAG", 188, 17.93, 39.58),
}
MOLHIV_TABLES = ("num-node-list", "num-edge-list", "node-feat", "edge", "edge-feat", "graph-label")
MOLHIV_FILES = (
    *(f"raw/{name}.csv.gz" for name in MOLHIV_TABLES),
    *(f"split/scaffold/{part}.csv.gz" for part in ("train", "valid", "test")),
)


def _numbers(path: Path) -> np.ndarray:
    return pd.read_csv(path, header=None, dtype=np.int32).to_numpy()


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], sizes.cumsum()])


def _tensors(**arrays: np.ndarray) -> Tensors:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _tu_files(stem: str) -> tuple[str, ...]:
    labels = ["node_labels"] * ("IMDB" not in stem) + ["edge_labels"] * (stem == "MUTAG")
    return tuple(f"{stem}_{part}.txt" for part in ("A", "graph_indicator", "graph_labels", *labels))


def _tu(stem: str, statistics: tuple[int, float, float], raw: Path) -> Tensors:
    """As PyG reads them by default: labels of nodes and edges become one-hot columns, and attributes are left out."""
    edges, graph, y, *labels = (_numbers(raw / file) for file in _tu_files(stem))
    edges, graph = edges - 1, graph[:, 0] - 1
    one_hot = [np.eye(np.ptp(column) + 1, dtype=np.float16)[column[:, 0] - column.min()] for column in labels]
    kept = np.unique(edges[:, 0].astype(np.int64) * len(graph) + edges[:, 1], return_index=True)[1]
    owner, nodes = graph[edges[kept, 0]], _starts(np.bincount(graph))
    tensors = _tensors(
        x=one_hot[0] if one_hot else np.zeros((len(graph), 0), np.float16),
        edge_index=(edges[kept] - nodes[owner, None]).astype(np.int32),
        y=np.unique(y[:, 0], return_inverse=True)[1],
        nodes=nodes,
        edges=_starts(np.bincount(owner, minlength=len(y))),
        part=np.full(len(y), -1, np.int8),
        **({"edge_attr": one_hot[1][kept]} if len(one_hot) > 1 else {}),
    )
    return check_statistics(tensors, statistics[:1], *statistics[1:])


def _molhiv(folder: Path) -> Tensors:
    atoms, bonds, x, ends, bond_features, y, *split = (_numbers(folder / file) for file in MOLHIV_FILES)
    part = np.full(len(y), -1, np.int8)
    for which, graphs in enumerate(split):
        part[graphs[:, 0]] = which
    tensors = _tensors(
        x=x.astype(np.uint8),
        edge_index=ends[:, [0, 1, 1, 0]].reshape(-1, 2),
        edge_attr=bond_features.astype(np.uint8).repeat(2, axis=0),
        y=y[:, 0].astype(np.int64),
        nodes=_starts(atoms[:, 0]),
        edges=_starts(2 * bonds[:, 0]),
        part=part,
    )
    return check_statistics(tensors, (41127,), 25.51, 54.94)


SOURCES = (
    *(
        Source(
            title.lower().replace("&", ""),
            title,
            "class",
            f"TUDataset/{stem}/raw",
            dict.fromkeys(_tu_files(stem), f"https://www.chrsmrrs.com/graphkerneldatasets/{stem}.zip"),
            functools.partial(_tu, stem, tuple(statistics)),  # type: ignore[arg-type]
        )
        for title, (stem, *statistics) in TU.items()
    ),
    Source(
        "molhiv",
        "ogbg-molhiv",
        "class",
        "ogbg_molhiv",
        dict.fromkeys(MOLHIV_FILES, "http://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download/hiv.zip"),
        _molhiv,
    ),
)
