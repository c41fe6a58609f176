"""The Long Range Graph Benchmark (Dwivedi et al., NeurIPS 2022)."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from .graph_set import PARTS, check_statistics, flatten
from .molecules import from_smiles
from .pickles import unpickle
from .source import Source, Tensors

# Graphs, mean nodes and mean directed edges, as published.
STATISTICS = {
    "peptides": ((15535,), 150.94, 307.30),
    "contact": ((529434,), 30.14, 61.09),
    "boundary": ((11355,), 479.40, 2710.48),
    "knn": ((11355,), 479.40, 8 * 479.40),
}
SHAPE_TARGETS = [f"{name}_{axis}" for name in ("Inertia_mass", "Inertia_valence", "length") for axis in "abc"]
SHAPE_TARGETS += ["Spherocity", "Plane_best_fit"]
VOC_CLASSES = 21
PEPTIDE_SPLIT = "splits_random_stratified_peptide.pickle"


def _peptides(task: str, file: str, raw: Path) -> Tensors:
    table = pd.read_csv(raw / file)
    if task == "multilabel":
        y = np.array([json.loads(labels) for labels in table.labels], np.float32)
    else:  # standardised over the whole table, as the benchmark does
        y = ((table[SHAPE_TARGETS] - table[SHAPE_TARGETS].mean()) / table[SHAPE_TARGETS].std()).to_numpy(np.float32)
    split, part = unpickle(raw / PEPTIDE_SPLIT), np.full(len(table), -1)
    for i, name in enumerate(PARTS):
        part[split[name]] = i
    graphs = (from_smiles(smiles) | {"y": row[None]} for smiles, row in zip(table.smiles, y, strict=True))
    return check_statistics(flatten(graphs, part), *STATISTICS["peptides"])


def _joined(parts: list[list[Any]], fields: Any, statistics: str) -> Tensors:
    graphs = (fields(*graph) for part in parts for graph in part)
    return check_statistics(flatten(graphs, np.repeat(range(3), list(map(len, parts)))), *STATISTICS[statistics])


def _contact(raw: Path) -> Tensors:
    def fields(x: Any, edge_attr: Any, edge_index: Any, pairs: Any, labels: Any) -> Tensors:
        small = {"x": x.byte(), "edge_attr": edge_attr.byte(), "edge_label": labels.byte()}
        return small | {"edge_index": edge_index.T.int(), "edge_label_index": pairs.T.int()}

    return _joined([torch.load(raw / f"{part}.pt", weights_only=True) for part in PARTS], fields, "contact")


def _voc(variant: str, raw: Path) -> Tensors:
    def fields(x: Any, edge_attr: Any, edge_index: Any, y: Any) -> dict[str, Any]:
        edges = {"edge_index": edge_index.T.int(), "edge_attr": edge_attr.float().reshape(edge_index.size(1), -1)}
        return edges | {"x": x.float(), "y": np.asarray(y, np.uint8).reshape(len(x))}

    return _joined([unpickle(raw / f"{part}.pickle") for part in PARTS], fields, variant)


def _dropbox(path: str) -> str:
    return f"https://www.dropbox.com/s/{path}?dl=1"


def _peptide_source(kind: str, task: str, file: str, key: str) -> Source:
    files = {file: _dropbox(f"{key}/{file}"), PEPTIDE_SPLIT: _dropbox(f"j4zcnx2eipuo0xz/{PEPTIDE_SPLIT}")}
    return Source(
        f"peptides-{kind}", f"Peptides-{kind}", task, "peptides", files, functools.partial(_peptides, task, file)
    )


def _voc_source(name: str, title: str, variant: str, archive: str) -> Source:
    files = {f"{part}.pickle": _dropbox(f"{archive}.zip") for part in PARTS}
    return Source(name, title, "nodes", f"{name}/raw", files, functools.partial(_voc, variant))


SOURCES = (
    _peptide_source("func", "multilabel", "peptide_multi_class_dataset.csv.gz", "ol2v01usvaxbsr8"),
    _peptide_source("struct", "regression", "peptide_structure_dataset.csv.gz", "464u3303eu2u4zp"),
    Source(
        "pcqm-contact",
        "PCQM-Contact",
        "links",
        "pcqm-contact/raw",
        {f"{part}.pt": _dropbox("qdag867u6h6i60y/pcqmcontact.zip") for part in PARTS},
        _contact,
    ),
    _voc_source("pascalvoc-sp", "PascalVOC-SP", "boundary", "8x722ai272wqwl4/pascalvocsp"),
    _voc_source("pascalvoc-sp-knn", "PascalVOC-SP, kNN", "knn", "toqulkdpb1jrswk/voc_superpixels_edge_wt_only_coord"),
)
