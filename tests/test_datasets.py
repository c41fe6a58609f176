import shutil

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import drfkit
from drfkit import datasets, plans, storage
from drfkit.datasets import TEST, TRAIN, VAL, generate, split_nodes

from .conftest import real_data

SIZES = [100, 40, 10]


def uneven():
    return Data(y=torch.arange(-1, 3).repeat_interleave(torch.tensor([7, *SIZES])), num_nodes=157)


def per_class(data, part, which):
    return np.bincount(data.y[part == which], minlength=3).tolist()


def test_stratified_split_divides_each_class():
    part = split_nodes(uneven(), "stratified", 0)
    assert [per_class(uneven(), part, which) for which in (TRAIN, VAL, TEST)] == [[60, 24, 6], [20, 8, 2], [20, 8, 2]]
    assert (part != split_nodes(uneven(), "stratified", 1)).any()


def test_quota_split_uses_up_small_classes():
    part = split_nodes(uneven(), "quota", 0)
    assert per_class(uneven(), part, TRAIN) == [30, 30, 10]
    assert [(part == which).sum() for which in (VAL, TEST)] == [30, 50]


def test_a_seed_takes_its_column_of_the_given_masks():
    data, place = uneven(), (torch.arange(157)[:, None] + torch.arange(2)) % 3
    data.train_mask, data.val_mask, data.test_mask = (place == which for which in range(3))
    for seed in (0, 1, 5):
        assert split_nodes(data, None, seed).tolist() == place[:, seed % 2].where(data.y >= 0, -1).tolist()


@pytest.mark.parametrize("homophily", [0.1, 0.9])
def test_generated_graphs_have_the_homophily_asked_for(homophily):
    data = generate(2000, homophily)
    assert drfkit.metrics.homophily(data.edge_index, data.y) == pytest.approx(homophily, abs=0.02)


@pytest.fixture
def webkb(tmp_path, monkeypatch):
    """Three nodes in WebKB's raw format."""
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    monkeypatch.setitem(datasets.download.checksums(), "WebKB/texas/raw", {})
    raw = tmp_path / "WebKB/texas/raw"
    raw.mkdir(parents=True)
    (raw / "out1_graph_edges.txt").write_text("node_id\tnode_id\n0\t1\n2\t2\n")
    (raw / "out1_node_feature_label.txt").write_text("node_id\tfeature\tlabel\n0\t1,0\t0\n1\t0,0\t1\n2\t1,1\t1\n")
    for i in range(10):
        masks = dict(zip(("train_mask", "val_mask", "test_mask"), np.eye(3, dtype=np.uint8), strict=True))
        np.savez(raw / f"texas_split_0.6_0.2_{i}.npz", **masks)
    return raw


def test_loading_writes_nothing_beside_the_data_and_follows_a_change(webkb, tmp_path):
    before, data = set(tmp_path.rglob("*")), drfkit.load("Texas")
    assert set(tmp_path.rglob("*")) == before
    assert data.x.tolist() == [[1, 0], [0, 0], [1, 1]]
    assert data.edge_index.tolist() == [[0, 1, 2], [1, 0, 2]]
    assert data.train_mask.shape == (3, 10)
    (webkb / "out1_graph_edges.txt").write_text("node_id\tnode_id\n0\t2\n")
    assert drfkit.load("texas").raw_edge_index.tolist() == [[0], [2]]


def test_missing_or_damaged_data_says_what_to_put_where(webkb):
    (webkb / "out1_graph_edges.txt").write_text("<html>\nNot found\n</html>\n")
    with pytest.raises(ValueError, match=r"texas .* cannot be read"):
        drfkit.load("texas")
    shutil.rmtree(webkb)
    with pytest.raises(datasets.MissingData, match=rf"out1_graph_edges.txt.*geom-gcn.* into {webkb}"):
        drfkit.load("texas")
    with pytest.raises(ValueError, match="Did you mean 'texas'"):
        drfkit.load("texaz")


def test_the_cache_is_keyed_on_every_argument_and_rebuilds_damaged_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path))
    calls = []

    def scaled(x, factor):
        calls.append(factor)
        return x * factor

    x = torch.eye(3)
    for value, factor in ((x, 2), (x.clone(), 2), (x, 3), (x.flip(0), 2)):
        assert torch.equal(storage.cached(scaled, value, factor), value * factor)
    assert calls == [2, 3, 2]
    for file in tmp_path.rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:100])
    assert torch.equal(storage.cached(scaled, x, 2), 2 * x)
    assert len(calls) == 4


@real_data
def test_tables_2_7_and_8_equal_the_papers_but_for_its_misprints(tmp_path):
    plans.receptive_fields(profile="paper", out=tmp_path).run()
    rows = plans.receptive_fields.numbers(plans.receptive_fields.evidence(tmp_path))
    assert (rows.verdict == "reproduced").sum() == 24 + 40 + 30 - 6
    differing = rows[rows.verdict != "reproduced"].set_index(["dataset", "metric"]).ours.round(2).to_dict()
    misprints = {("dd", "graphs"): 1178, ("dd", "mean nodes"): 284.32, ("nci109", "mean nodes"): 29.68}
    assert differing == misprints | {
        ("cox2", "features"): 35,
        ("nci109", "features"): 38,
        ("cox2", "mean edges"): 43.45,
    }


@real_data
def test_cora_loads():
    data = drfkit.load("cora")
    assert (data.num_nodes, data.num_edges, data.num_features, int(data.train_mask.sum())) == (2708, 10556, 1433, 140)
