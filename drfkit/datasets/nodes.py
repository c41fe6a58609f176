"""The node classification data sets, read from PyG's raw layouts under `DRFKIT_DATA`."""

import functools
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import checks, graphs
from ..kernels.features import sparse_matrix
from ..storage import cached_tensors, fingerprint
from .generated import generate


class MissingData(FileNotFoundError, ValueError):
    """A data set's raw files are not in `DRFKIT_DATA`."""


@dataclass(frozen=True)
class Source:
    title: str
    folder: str  # under DRFKIT_DATA
    files: tuple[str, ...]
    reader: tuple[str, ...]  # the PyG class, and its name for the data set
    origin: str


def _geom_gcn(title: str, folder: str, stem: str, *reader: str) -> Source:
    splits = (f"{stem}_split_0.6_0.2_{i}.npz" for i in range(10))
    origin = f"https://github.com/graphdml-uiuc-jlu/geom-gcn (new_data/{stem}/ and splits/)"
    return Source(title, folder, ("out1_graph_edges.txt", "out1_node_feature_label.txt", *splits), reader, origin)


def _planetoid(title: str, name: str) -> Source:
    files = tuple(
        f"ind.{name.lower()}.{part}" for part in ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
    )
    origin = "https://github.com/kimiyoung/planetoid (data/)"
    return Source(title, f"Planetoid/{name}/raw", files, ("Planetoid", name), origin)


REAL = {
    "actor": _geom_gcn("Actor", "Actor/raw", "film", "Actor"),
    "cornell": _geom_gcn("Cornell", "WebKB/cornell/raw", "cornell", "WebKB", "cornell"),
    "texas": _geom_gcn("Texas", "WebKB/texas/raw", "texas", "WebKB", "texas"),
    "wisconsin": _geom_gcn("Wisconsin", "WebKB/wisconsin/raw", "wisconsin", "WebKB", "wisconsin"),
    "citeseer": _planetoid("Citeseer", "CiteSeer"),
    "pubmed": _planetoid("PubMed", "PubMed"),
    "dblp": Source(
        "DBLP",
        "CitationFull/dblp/raw",
        ("dblp.npz",),
        ("CitationFull", "dblp"),
        "https://github.com/abojchevski/graph2gauss (data/)",
    ),
    "cs": Source(
        "CS",
        "Coauthor/CS/raw",
        ("ms_academic_cs.npz",),
        ("Coauthor", "CS"),
        "https://github.com/shchur/gnn-benchmark (data/npz/)",
    ),
    "cora": _planetoid("Cora", "Cora"),
}

DEMO: dict[str, dict[str, Any]] = {
    "demo_homophilic": {"num_nodes": 300, "homophily": 0.85},
    "demo_heterophilic": {"num_nodes": 300, "homophily": 0.15, "signal": 0.45},
}


def _raw_folder(name: str) -> Path:
    return Path(os.environ.get("DRFKIT_DATA") or "data").expanduser().absolute() / REAL[name].folder


def missing_files(name: str) -> str | None:
    """What to put where before `load(name)` can work; None if nothing."""
    absent = [file for file in REAL[name].files if not (_raw_folder(name) / file).is_file()] if name in REAL else []
    if not absent:
        return None
    return (
        f"No data for {name}. Put {', '.join(absent)} from {REAL[name].origin} into {_raw_folder(name)}, "
        f"or set DRFKIT_DATA to the folder that holds {REAL[name].folder}."
    )


def require(names: Iterable[str]) -> None:
    if problems := [problem for name in dict.fromkeys(names) if (problem := missing_files(name))]:
        raise MissingData("\n".join(problems))


@functools.cache
def _hash_files(*stamped: tuple[Path, int, int]) -> str:
    return fingerprint(*(path.read_bytes() for path, _, _ in stamped))


def data_fingerprint(name: str) -> str | None:
    """A hash of the raw files; None if they are absent."""
    if name in DEMO:
        return fingerprint(DEMO[name])
    if missing_files(name):
        return None
    paths = [_raw_folder(name) / file for file in REAL[name].files]
    return _hash_files(*((path, path.stat().st_ctime_ns, path.stat().st_size) for path in paths))


def title(name: str) -> str:
    return REAL[name].title if name in REAL else name


def _parse(name: str) -> dict[str, Tensor]:
    """Have PyG read the raw files, without writing beside them. The features come back in sparse form."""
    import torch_geometric.datasets

    kind, *arguments = REAL[name].reader
    reader = type(kind, (getattr(torch_geometric.datasets, kind),), {"raw_dir": str(_raw_folder(name))})
    # PyG prints "Processing..." unless a data set's `log` is off, which these classes give no argument for.
    reader.log = property(lambda self: False, lambda self, value: None)  # type: ignore[attr-defined]
    with tempfile.TemporaryDirectory() as root:
        try:
            fields = reader(root, *arguments)[0].to_dict()
        except Exception as error:
            raise ValueError(f"The files of {name} in {_raw_folder(name)} cannot be read: {error!r}") from error
    x = sparse_matrix(fields.pop("x")).tocoo()
    entries = torch.from_numpy(np.stack(x.coords)).long()
    return fields | {"shape": torch.tensor(x.shape), "entries": entries, "values": torch.from_numpy(x.data)}


def load(name: str) -> Data:
    """A node classification graph, with its published masks if it has any.

    `edge_index` is undirected. `raw_edge_index` has the edges as published, which Table 7's homophily is taken on.
    Several published splits are the columns of the masks.
    """
    name = checks.known("data set", name, [*REAL, *DEMO])
    if name in DEMO:
        fields = generate(**DEMO[name]).to_dict()
    else:
        require([name])
        fields = cached_tensors(name, (data_fingerprint(name),), lambda: _parse(name))
        fields["x"] = torch.zeros(*fields.pop("shape")).index_put_(tuple(fields.pop("entries")), fields.pop("values"))
    published = fields.pop("edge_index")
    return Data(**fields, edge_index=graphs.undirected(published, len(fields["x"])), raw_edge_index=published)
