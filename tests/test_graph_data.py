"""The loaders of graph sets, on small files in the true formats, and on the real ones where they are present."""

import gzip
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch

import drfkit
from drfkit.datasets import download, lrgb, qm9, zinc
from drfkit.datasets.molecules import from_smiles

from .conftest import real_data

PARTS = ("train", "val", "test")
EDGES = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    def make(name):
        (tmp_path / name).mkdir(parents=True)
        return tmp_path / name

    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    for name in ("peptides", "qm9"):
        monkeypatch.setitem(download.checksums(), name, {})
    return make


def load_as_if_published(name, monkeypatch, statistics):
    """Three graphs are not the benchmark, and are refused until its statistics are changed to theirs."""
    with pytest.raises(ValueError, match=r"hold 3 graphs .* but the published data set has"):
        drfkit.load(name)
    monkeypatch.setattr(lrgb, "STATISTICS", dict.fromkeys(lrgb.STATISTICS, statistics))
    monkeypatch.setattr(qm9, "STATISTICS", statistics)
    return drfkit.load(name)


@pytest.mark.parametrize("kind", ["func", "struct"])
def test_peptides(kind, folder, monkeypatch):
    raw, table = folder("peptides"), pd.DataFrame({"smiles": ["CCO", "C=CN", "C#CC"]})
    table.assign(labels=["[0, 1]", "[1, 1]", "[0, 0]"]).to_csv(raw / "peptide_multi_class_dataset.csv.gz")
    shapes = dict.fromkeys(lrgb.SHAPE_TARGETS, (2, 4, 6))
    table.assign(labels="[1]", **shapes).to_csv(raw / "peptide_structure_dataset.csv.gz")
    (raw / lrgb.PEPTIDE_SPLIT).write_bytes(pickle.dumps(dict(zip(PARTS, np.array([[2], [0], [1]]), strict=True))))
    graphs = load_as_if_published(f"peptides-{kind}", monkeypatch, ((3,), 3, 4))
    (train,) = graphs[graphs.splits["train"]]
    assert train.y.tolist() == ([[0, 0]] if kind == "func" else [[1] * 11])
    assert torch.equal(train.edge_index, EDGES)
    assert train.edge_attr[:, 0].tolist() == [2, 2, 0, 0]


def test_contact(folder, monkeypatch):
    raw, pairs = folder("pcqm-contact/raw"), torch.tensor([[0, 0], [2, 1]])
    for i, part in enumerate(PARTS):
        graph = torch.full((3, 9), i), torch.ones(4, 3).long(), EDGES, pairs, torch.tensor([1, 0])
        torch.save([graph], raw / f"{part}.pt")
    batch = load_as_if_published("pcqm-contact", monkeypatch, ((3,), 3, 4)).batch([2, 0])
    assert batch.x[:, 0].tolist() == [2, 2, 2, 0, 0, 0]
    assert (batch.edge_label_index.tolist(), batch.edge_label.tolist()) == ([[0, 0, 3, 3], [2, 1, 5, 4]], [1, 0, 1, 0])


@pytest.mark.parametrize(("name", "edge_features"), [("pascalvoc-sp", 2), ("pascalvoc-sp-knn", 1)])
def test_voc(name, edge_features, folder, monkeypatch):
    raw = folder(f"{name}/raw")
    for i, part in enumerate(PARTS):
        graph = torch.full((3, 14), i).double(), torch.ones(4, edge_features), EDGES, [0, i, 20]
        (raw / f"{part}.pickle").write_bytes(pickle.dumps([graph]))
    graph = load_as_if_published(name, monkeypatch, ((3,), 3, 4))[1]
    assert (graph.y.tolist(), graph.x.dtype, graph.edge_attr.shape) == ([0, 1, 20], torch.float32, (4, edge_features))


def test_a_pickle_cannot_run_code(folder, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    raw = folder("pascalvoc-sp/raw")
    for part in PARTS:
        (raw / f"{part}.pickle").write_bytes(pickle.dumps([MakesAFolder()]))
    with pytest.raises(ValueError, match=r"asks to run \w+\.mkdir"):
        drfkit.load("pascalvoc-sp")
    assert not (tmp_path / "ran").exists()


def test_qm9(folder, monkeypatch):
    raw = folder("qm9")
    for i, file in enumerate(qm9.FILES):
        molecule = {"graph": [[0, 1, 1], [1, 4, 2]], "node_features": [[0.5] * 15] * 3, "targets": [[i]] * 13}
        (raw / file).write_bytes(gzip.compress(json.dumps(molecule).encode() + b"\n"))
    graph = load_as_if_published("qm9", monkeypatch, ((3,), 3, 4))[2]
    assert torch.equal(graph.edge_index, EDGES)
    assert (graph.edge_type.tolist(), graph.y.tolist()) == ([0, 0, 3, 3], [[2] * 13])


def test_zinc_builds_only_the_molecules_of_its_subset(folder, monkeypatch):
    raw, bonds = folder("ZINC/raw"), torch.tensor([[0, 2, 0], [2, 0, 1], [0, 1, 0]], dtype=torch.int8)
    fields = [{"atom_type": torch.full((3,), i), "logP_SA_cycle_normalized": torch.tensor([i / 2])} for i in range(9)]
    for i, part in enumerate(PARTS):
        (raw / f"{part}.pickle").write_bytes(pickle.dumps([each | {"bond_type": bonds.clone()} for each in fields]))
        (raw / f"{part}.index").write_text(f"{4 + i},\n")
    built, load = [], torch.load
    monkeypatch.setattr(torch, "load", lambda *args, **options: built.append(1) or load(*args, **options))
    monkeypatch.setattr(zinc, "STATISTICS", ((3,), 3, 4))
    graph = drfkit.load("zinc")[1]
    assert (graph.x.tolist(), graph.y.tolist(), graph.edge_attr.tolist()) == ([[5]] * 3, [[2.5]], [2, 2, 1, 1])
    assert len(built) == 9


def test_molecules_have_the_benchmarks_features():
    assert from_smiles("c1ccccc1[NH3+]")["x"][[0, 6]].tolist() == [
        [5, 0, 3, 5, 1, 0, 1, 1, 1],
        [6, 0, 4, 6, 3, 0, 2, 0, 0],
    ]
    assert from_smiles("[Na+]")["edge_index"].shape == (0, 2)
    with pytest.raises(ValueError, match="'C1CC' is not a SMILES"):
        from_smiles("C1CC")


@pytest.mark.parametrize("task", ["multilabel", "links", "nodes", "qm9"])
def test_a_batch_is_what_pyg_would_collate(task):
    graphs, chosen = drfkit.load(f"demo_{task}"), [7, 0, 99, 7]
    ours, theirs = graphs.batch(chosen), Batch.from_data_list([graphs[i] for i in chosen])
    assert sorted(ours.keys()) == sorted(theirs.keys())
    assert all(torch.equal(value, theirs[key]) for key, value in ours)


def test_only_the_opposite_node_of_a_ring_knows_its_class():
    rings = drfkit.load("ring-10")
    assert [len(part) for part in rings.splits.values()] == [1600, 200, 200]
    assert (rings[3].x != rings[4].x).any(1).nonzero().tolist() == [[5]]
    assert rings[3].x[5].argmax() == rings[3].y


@real_data
def test_atom_features_equal_those_that_ogb_published_for_molhiv():
    root = Path(os.environ["DRFKIT_DATA"]) / "ogbg_molhiv"
    if not root.exists():
        pytest.skip("ogbg-molhiv is absent")
    molecules = [from_smiles(smiles) for smiles in pd.read_csv(root / "mapping/mol.csv.gz").smiles[4:130]]
    for field, file, counts, step in (
        ("x", "node-feat", "num-node-list", 1),
        ("edge_attr", "edge-feat", "num-edge-list", 2),
    ):
        skip = int(np.loadtxt(root / f"raw/{counts}.csv.gz", max_rows=4).sum())
        ours = np.concatenate([molecule[field][::step] for molecule in molecules])
        theirs = np.loadtxt(root / f"raw/{file}.csv.gz", delimiter=",", skiprows=skip, max_rows=len(ours))
        assert (ours == theirs).all(1).mean() > 0.99  # RDKit's versions differ on a few metal complexes


@real_data
def test_real_peptides_and_qm9():
    peptides = drfkit.load("peptides-func")
    assert [len(part) for part in peptides.splits.values()] == [10873, 2331, 2331]
    assert (len(peptides.tensors["x"]), len(peptides.tensors["edge_index"])) == (2_344_859, 4_773_974)
    assert peptides.tensors["y"].sum(0).tolist() == [1378, 545, 995, 969, 9745, 3077, 1662, 2866, 299, 4044]
    assert [len(part) for part in drfkit.load("qm9").splits.values()][1:] == [10000, 10000]
