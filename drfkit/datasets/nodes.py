"""The node classification data sets, in PyG's raw layouts."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from .. import graphs
from ..kernels.features import sparse_matrix
from .pickles import unpickle
from .source import ONE_GRAPH, Source, Tensors

GEOM_GCN = "bingzhewei/geom-gcn/1124af17444d7fd09686504ec46caa3f39f4f632"
PLANETOID = "kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"


def _read(kind: str, arguments: tuple[str, ...], raw: Path) -> Tensors:
    """Have one of PyG's classes read the files, without writing beside them. The features come back sparse."""
    import torch_geometric.datasets

    for path in raw.glob("ind.*"):  # PyG will unpickle these without restraint, so see first that they are harmless
        if path.suffix in (".x", ".tx", ".allx", ".y", ".ty", ".ally", ".graph"):
            unpickle(path)
    # PyG prints "Processing..." unless a data set's `log` is off, which these classes give no argument for.
    quiet = property(lambda self: False, lambda self, value: None)
    reader = type(kind, (getattr(torch_geometric.datasets, kind),), {"raw_dir": str(raw), "log": quiet})
    with tempfile.TemporaryDirectory() as root:
        fields = reader(root, *arguments)[0].to_dict()
    x = sparse_matrix(fields.pop("x")).tocoo()
    entries = torch.from_numpy(np.stack(x.coords)).long()
    return fields | {"shape": torch.tensor(x.shape), "entries": entries, "values": torch.from_numpy(x.data)}


def as_graph(fields: Tensors) -> Data:
    if "x" not in fields:
        fields["x"] = torch.zeros(*fields.pop("shape")).index_put_(tuple(fields.pop("entries")), fields.pop("values"))
    published = fields.pop("edge_index")
    return Data(**fields, edge_index=graphs.undirected(published, len(fields["x"])), raw_edge_index=published)


def _source(title: str, kind: str, name: str | None, files: dict[str, str]) -> Source:
    """`kind` is PyG's class, and `name` its name for the data set. `files` gives each one's folder on GitHub."""
    arguments = (name,) if name else ()
    folder, read = "/".join((kind, *arguments, "raw")), functools.partial(_read, kind, arguments)
    addresses = {file: f"https://raw.githubusercontent.com/{place}/{file}" for file, place in files.items()}
    return Source(title.lower(), title, ONE_GRAPH, folder, addresses, read)


def _geom_gcn(title: str, kind: str, name: str | None) -> Source:
    stem = name or "film"
    files = dict.fromkeys(("out1_graph_edges.txt", "out1_node_feature_label.txt"), f"{GEOM_GCN}/new_data/{stem}")
    return _source(
        title, kind, name, files | {f"{stem}_split_0.6_0.2_{i}.npz": f"{GEOM_GCN}/splits" for i in range(10)}
    )


def _planetoid(title: str, name: str) -> Source:
    parts = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
    return _source(title, "Planetoid", name, {f"ind.{name.lower()}.{part}": PLANETOID for part in parts})


SOURCES = (
    _geom_gcn("Actor", "Actor", None),
    _geom_gcn("Cornell", "WebKB", "cornell"),
    _geom_gcn("Texas", "WebKB", "texas"),
    _geom_gcn("Wisconsin", "WebKB", "wisconsin"),
    _planetoid("Citeseer", "CiteSeer"),
    _planetoid("PubMed", "PubMed"),
    _source("DBLP", "CitationFull", "dblp", {"dblp.npz": "abojchevski/graph2gauss/master/data"}),
    _source("CS", "Coauthor", "CS", {"ms_academic_cs.npz": "shchur/gnn-benchmark/master/data/npz"}),
    _planetoid("Cora", "Cora"),
)
