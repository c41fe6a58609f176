"""The user's own graph or molecules, from tables or networkx."""

import contextlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.data import Data

from .. import checks, encodings, graphs
from . import columns
from .delimited import plain_name, read_table, text_of
from .graph_set import GraphSet, flatten
from .molecules import from_smiles

ENDS = (("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"), ("id1", "id2"), ("u", "v"))
IDS = ("id", "nodeid", "node", "name", "")  # pandas leaves its index without a name
EIGENVECTORS, WALK_STEPS, COMPONENTS = 16, 8, 8  # for a graph without features


@contextlib.contextmanager
def _about(what: str, source: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the {what}{f' {source}' if isinstance(source, str | Path) else ''}: {error}") from None


def _column(table: pd.DataFrame, *names: str) -> str | None:
    """The table's spelling of the first of these that it has."""
    own = {plain_name(name): name for name in table.columns}
    return next((own[plain_name(name)] for name in names if plain_name(name) in own), None)


def _named(table: pd.DataFrame, names: str | Collection[str]) -> list[str]:
    every = [names] if isinstance(names, str) else names
    return [
        checks.known("column", name, table.columns) if (own := _column(table, name)) is None else own for name in every
    ]


def _of_networkx(graph: nx.Graph) -> tuple[pd.DataFrame, pd.DataFrame]:
    def flat(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, value in attributes.items():
            if isinstance(value, list | tuple | np.ndarray | Tensor):
                yield from ((f"{name}[{i}]", entry) for i, entry in enumerate(np.ravel(value).tolist()))
            elif plain_name(name) != "id":
                yield name, value

    nodes = pd.DataFrame([{"id": text_of(node), **dict(flat(own))} for node, own in graph.nodes(data=True)])
    return pd.DataFrame([tuple(map(text_of, edge)) for edge in graph.edges()], columns=["source", "target"]), nodes


def _structure(edge_index: Tensor, n: int) -> dict[str, np.ndarray]:
    """Features from the edges alone. Eigenvectors belong to this graph, and mean nothing on another."""
    component = connected_components(graphs.adjacency(edge_index, n), directed=False)[1]
    largest = np.argsort(-np.bincount(component), kind="stable")[:COMPONENTS]
    found = {"log degree": np.log1p(np.bincount(edge_index[1], minlength=n))}
    found |= {f"component {rank}": component == own for rank, own in enumerate(largest) if len(largest) > 1}
    found |= {
        f"return {k + 1}": own for k, own in enumerate(encodings.random_walk(edge_index, n, WALK_STEPS).T.numpy())
    }
    vectors = encodings.laplacian(edge_index, n, min(EIGENVECTORS, 1 + n // 10)).T.numpy()
    return found | {f"eigenvector {k + 1}": own for k, own in enumerate(vectors)}


def _molecules(table: pd.DataFrame, label: str | None, id: str | None, categorical: Any, decimal: Any) -> GraphSet:
    from rdkit import rdBase

    smiles, key = _named(table, "smiles")[0], _named(table, id)[0] if id else _column(table, *IDS[:-1], "smiles")
    molecules = {}
    with rdBase.BlockLogs():
        for place, text in table[smiles].items():
            with contextlib.suppress(ValueError):
                molecules[place] = from_smiles(text)
    if not molecules:
        raise ValueError("RDKit can read none of its SMILES.")
    if skipped := [f"{place} ({text!r})" for place, text in table[smiles].items() if place not in molecules]:
        warnings.warn(f"Left out {len(skipped)} that RDKit cannot read: {', '.join(skipped[:20])}.", stacklevel=3)
    table, others = table.loc[list(molecules)], [name for name in table if name not in (smiles, key, "")]
    name = _named(table, label)[0] if label else others[0] if len(others) == 1 else _column(table, "label", "target")
    if name is None and others:
        raise ValueError(f"name the target column in label, one of: {', '.join(others)}.")
    target, names = table[name] if name else pd.Series("", table.index), None
    if name not in _named(table, categorical) and columns.is_numeric(target):
        y = columns.numbers(target, decimal or columns.decimal_mark([target]))[:, None]
        quantity = (np.nan_to_num(y) % 1).any() or len(np.unique(y)) > columns.FEW
    else:
        quantity = False
    if not quantity:
        y, names = columns.classes(target)
    tensors = flatten(molecules.values(), np.full(len(table), -1)) | {"y": torch.tensor(y)}
    found = GraphSet("molecules", "regression" if quantity else "class", "", tensors)
    found.ids, found.class_names = table[key].tolist(), names
    return found


def _node_ids(table: pd.DataFrame, key: str | None) -> pd.Index:
    if key is None:
        raise ValueError(f"name the column of node ids in id, one of: {', '.join(table.columns)}.")
    if len(bad := table[key][(table[key] == "") | table[key].duplicated()]):
        raise ValueError(f"{bad.index[0]} " + (f"repeats the id {bad.iloc[0]!r}." if bad.iloc[0] else "has no id."))
    return pd.Index(table[key], dtype=object)


def _aligned(found: dict[str, np.ndarray], wanted: Sequence[str], n: int) -> dict[str, np.ndarray]:
    """A category that the table lacks is a column of zeros, and one that the model lacks is dropped."""
    if absent := [name for name in wanted if name not in found and " = " not in name and " is missing" not in name]:
        raise ValueError(f"The model needs the numeric column {absent[0]!r}.")
    return {name: found.get(name, np.zeros(n)) for name in wanted}


def read_graph(
    edges: Any,
    nodes: Any = None,
    label: str | None = None,
    *,
    id: str | None = None,
    ends: Sequence[str] | None = None,
    features: Collection[str] | None = None,
    categorical: Collection[str] = (),
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    like: Any = None,
) -> Data | GraphSet:
    """A graph for `search` and `diagnose`, with `node_ids`, `class_names` and `feature_names`; or a set of molecules.

    edges:        a file or DataFrame with the columns source and target; a networkx graph; or a table with smiles
    nodes:        a file or DataFrame with the column id, any features, and the label; its order is kept
    label:        the column of classes, by default "label". An empty cell means "predict this"
    id, ends:     other names for the column id, and for (source, target)
    features:     the columns to use, by default all others. With none, they are made from the edges
    categorical:  numeric columns that hold codes
    decimal:      "." or ",", where the numbers leave it open
    like:         a trained model, whose features the graph is to have
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(edges, nx.Graph):
        edges, own = _of_networkx(edges)
        nodes = own if nodes is None else nodes
    pairs = [tuple(map(plain_name, ends))] if ends else ENDS
    with _about("edge table", edges):
        wanted = f"the columns {' and '.join(ends or ENDS[0])} (ends names others), or smiles"
        table = read_table(
            edges, lambda row: "smiles" in row or any(set(p) <= set(row) for p in pairs), wanted, encoding
        )
        pair = next((pair for pair in pairs if all(_column(table, end) for end in pair)), None)
        if pair is None or (nodes is None and not ends and _column(table, "smiles")):
            return _molecules(table, label, id, categorical, decimal)
        links = table[_named(table, pair)]
        if len(loose := links.index[(links == "").any(axis=1)]):
            raise ValueError(f"{loose[0]} has an edge with only one end.")

    with _about("node table", nodes):
        if nodes is None:
            if label:
                raise ValueError(f"there is none, so there is no column {label!r}. Pass nodes.")
            table = pd.DataFrame({"id": pd.unique(links.to_numpy().ravel())}, dtype=object)
        else:
            marks = set(map(plain_name, [id] if id else [*IDS[:-1], label or "label"]))
            wanted = f"the column {id or 'id'} (id names another)"
            table = read_table(nodes, lambda row: not marks.isdisjoint(row), wanted, encoding)
        if table.empty:
            raise ValueError("there are no nodes.")
        unnamed_first = (
            ("id", "nodeid", "node", "", "name") if links.isin(set(table.get("", ()))).all(axis=None) else IDS
        )
        key = _named(table, id)[0] if id else _column(table, *unnamed_first)
        ids, target = _node_ids(table, key), _named(table, label)[0] if label else _column(table, "label")
        if plain_name(ids[-1]) in ("total", "sum", "grandtotal") and not links.isin([ids[-1]]).any(axis=None):
            raise ValueError(
                f"{table.index[-1]} looks like a row of totals. Remove it or, if it is a node, move it up."
            )
        y, class_names = columns.classes(table[target]) if target else (np.full(len(ids), -1), [])
        keys, unused = ids.tolist(), (key, target, "", _column(table, "label"))  # Gephi's Label is a caption
        usual = [name for name in table if name not in unused and table[name].tolist() != keys]
        if target in (used := usual if features is None else _named(table, features)):
            raise ValueError(f"the label {target!r} cannot also be a feature.")
        known = like.names.get("features", []) if like else []
        coded = [*_named(table, categorical), *(name.partition(" = ")[0] for name in known if " = " in name)]
        found = columns.features(table[used], coded, decimal)

    edge_index = np.stack([ids.get_indexer(links[end]) for end in links])
    with _about("edge table", edges):
        if len(unknown := np.argwhere(edge_index.T < 0)):
            place, name = links.index[unknown[0, 0]], links.iloc[*unknown[0]]
            raise ValueError(f"{place} has an edge to {name!r}, which the node table lacks. Ids are compared as text.")
    undirected = graphs.undirected(torch.from_numpy(edge_index), len(ids))
    found = found or _structure(undirected, len(ids))
    found = _aligned(found, known, len(ids)) if known else found
    x = torch.from_numpy(np.stack(list(found.values()), axis=1, dtype=np.float32))
    names = {"node_ids": ids.tolist(), "class_names": class_names, "feature_names": list(found)}
    return Data(x=x, edge_index=undirected, y=torch.from_numpy(y).long(), standardise=True, **names)
