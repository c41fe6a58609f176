"""Targets, splits, metrics and scaling, on nodes and on graphs alike."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from torch_geometric.data import Data

import drfkit
from drfkit import MpnnDRF, read_graph
from drfkit.datasets import TEST, TRAIN, VAL, generate
from drfkit.datasets.scaling import scaling_of
from drfkit.datasets.splits import Kinship, split_graphs
from drfkit.training.graph_task import GraphTask
from drfkit.training.task import NodeTask

from .conftest import real_data

N = 90
X = torch.randn(N, 3, generator=torch.Generator().manual_seed(0))
SPLIT = {"train": range(50), "val": range(50, 70), "test": range(70, N)}
PLAIN = {"architecture": "first_order/sys_norm/sum/none -> first", "lr": 0.03, "dropout": 0, "hidden": 16}
CHAINS = ["C" * (i % 10 + 1) + "O" * (i // 10) for i in range(20)]
RINGS = [f"C1{'C' * size}C1{tail}" for size in range(1, 9) for tail in ("", "O", "N")]


def nodes(y, x=X):
    return Data(x=x, edge_index=generate(N, 0.5).edge_index, y=y)


def graphs(y, x=X):
    edges = torch.tensor([[0], [1]])
    return [Data(x=row.repeat(2, 1), edge_index=edges, y=label[None]) for row, label in zip(x, y, strict=True)]


both = pytest.mark.parametrize("make", [nodes, graphs])


def masked(y):
    return y.float().index_put((torch.arange(0, N, 7), torch.tensor(0)), torch.tensor(torch.nan))


def by_target(metric, y, predicted):
    return np.mean([metric(a[~a.isnan()], b[~a.isnan()]) for a, b in zip(y.T, predicted.T, strict=True)])


TWO, THREE = (X[:, 0] + X[:, 1] > 0.5).long(), X.argmax(1)
QUANTITIES = masked(torch.stack([5000 + 1000 * X[:, 0], X[:, 1] / 100], 1))
CASES = {
    "two, roc_auc": (TWO, lambda y, hard, soft: metrics.roc_auc_score(y, soft[:, 1])),
    "two, ap": (TWO, lambda y, hard, soft: metrics.average_precision_score(y, soft[:, 1])),
    "three, roc_auc": (THREE, lambda y, hard, soft: metrics.roc_auc_score(y, soft, multi_class="ovr")),
    "three, macro_f1": (THREE, lambda y, hard, soft: metrics.f1_score(y, hard, average="macro")),
    "several, roc_auc": (masked(X > 0), lambda y, hard, soft: by_target(metrics.roc_auc_score, y, soft)),
    "several, macro_f1": (masked(X > 0), lambda y, hard, soft: by_target(metrics.f1_score, y, hard)),
    "quantities, rmse": (QUANTITIES, lambda y, hard, soft: by_target(metrics.root_mean_squared_error, y, hard)),
}


@both
@pytest.mark.parametrize("case", CASES)
def test_the_score_is_scikit_learns_for_the_test_predictions_of_the_saved_model(make, case, tmp_path):
    (y, expected), metric = CASES[case], case.split()[1]
    result = drfkit.search(make(y), split=SPLIT, metric=metric, epochs=3, **PLAIN)
    soft = result.predict() if metric == "rmse" else result.predict_proba()
    assert result.runs.test[0] == pytest.approx(expected(y[70:], result.predict()[70:], soft[70:]), rel=1e-5)
    result.model.save(tmp_path / "model.pt")
    table = MpnnDRF.load(tmp_path / "model.pt").predictions(make(y))
    pd.testing.assert_frame_equal(table, result.predictions()[table.columns], atol=1e-4, rtol=1e-4)


@both
def test_targets_and_features_of_any_scale_are_learned(make):
    result = drfkit.search(
        make(QUANTITIES, X * torch.tensor([1e5, 1e-5, 1]) + torch.tensor([1e6, 0, 0])), epochs=30, **PLAIN
    )
    errors = (result.predict() - QUANTITIES).abs().nanmean(0)
    assert (errors < torch.tensor([300, 0.003])).all()
    assert (result.metric, result.runs.val[0]) == ("mae", result.curve().val.min())
    assert result.runs.test[0] < result.runs.test_rmse[0] * 2


@both
def test_two_classes_show_roc_auc_beside_accuracy(make):
    result = drfkit.search(make(TWO), split=SPLIT, epochs=2, **PLAIN)
    assert result.runs.test_roc_auc[0] == pytest.approx(metrics.roc_auc_score(TWO[70:], result.predict_proba()[70:, 1]))


@both
@pytest.mark.parametrize("step", [30, 10**6])
def test_gaps_in_class_numbers_change_nothing(make, step):
    plain, gapped = (drfkit.search(make(y), epochs=3, **PLAIN) for y in (THREE, (THREE + 1) * step))
    assert gapped.predict().equal((plain.predict() + 1) * step)
    assert list(gapped.predictions())[-3:] == [f"p({step * number})" for number in (1, 2, 3)]
    assert step > 30 or gapped.model(make(THREE)).argmax(1).equal(gapped.predict())


@both
def test_test_labels_choose_neither_the_task_nor_the_classes_nor_the_scale(make):
    for y, scrambled in ((THREE * 2, 1), (QUANTITIES, 1e9)):
        changed = y.index_fill(0, torch.arange(70, N), scrambled)
        a, b = (drfkit.search(make(labels), split=SPLIT, epochs=2, **PLAIN) for labels in (y, changed))
        assert np.array_equal(a.fit().scores, b.fit().scores)
    with pytest.raises(ValueError, match="Outside the test set, the labels y are classes, but row 89 has"):
        drfkit.search(make(torch.cat([THREE[:-1], torch.tensor([0.5])])), split=SPLIT)


def test_a_regression_on_nodes_does_not_depend_on_the_other_seeds():
    settings = {"strategy": "standard", "layers": 1, "epochs": 6, "patience": 2}
    alone, together = (drfkit.search(nodes(QUANTITIES), seeds, **settings) for seeds in ([1], [0, 1]))
    assert alone.predict().equal(together.predict(1))


@both
def test_a_target_that_cannot_be_learned_is_named(make):
    with pytest.raises(ValueError, match="target 1 has no value among the training"):
        drfkit.search(make(torch.stack([X[:, 0], X[:, 1].where(torch.arange(N) >= 50, torch.nan)], 1)), split=SPLIT)
    with pytest.warns(UserWarning, match="only one class .*: 1"):
        drfkit.search(make(torch.stack([TWO, 0 * TWO], 1)), epochs=1, **PLAIN)


def test_counts_are_a_quantity_and_many_numbered_classes_are_not():
    assert NodeTask(nodes(torch.arange(N) ** 2), None, 0, "cpu").kind == "regression"
    assert NodeTask(nodes(torch.arange(N) % 22), None, 0, "cpu").kind == "class"


def test_a_metric_of_regression_takes_classes_for_the_numbers_that_they_name():
    data = read_graph(pd.DataFrame({"smiles": CHAINS, "stars": [10, 20, 50, None] * 5}))
    task = GraphTask(data, None, 0, "cpu", "rmse")
    assert (task.schema.kind, np.nan_to_num(task.targets[:4, 0]).tolist()) == ("regression", [10, 20, 50, 0])


def test_validation_comes_from_training_if_the_split_has_none():
    data = nodes(TWO)
    data.train_mask, data.test_mask = torch.arange(N) < 50, torch.arange(N) >= 70
    for task in (
        NodeTask(data, None, 0, "cpu"),
        GraphTask(graphs(TWO), {"train": range(50), "test": range(70, N)}, 0, "cpu"),
    ):
        assert [np.bincount(part + 1).tolist() for part in np.split(task.parts[0], [50, 70])] == [
            [0, 40, 10],
            [20],
            [0, 0, 0, 20],
        ]


def test_only_badly_scaled_columns_change_unless_all_are_asked_for():
    x = torch.tensor([[0, 1, 2, 990, 0], [1, 1, -2, 1010, 0], [0, 1, 2, 990, 0], [0, 1, -2, 1010, 500.0]])
    assert scaling_of(x, every_column=False) == [[0, 0, 0, 1000, 0], [1, 1, 1, 10, 500]]
    assert scaling_of(x, every_column=True) == [[0, 0, 0, 1000, 0], [1, 1, 2, 10, 500]]
    assert NodeTask(nodes(TWO, X * 100).update({"standardise": False}), None, 0, "cpu").scaling is None


@real_data
@pytest.mark.parametrize("name", ["actor", "texas", "citeseer", "pubmed"])
def test_the_benchmarks_inputs_stay_as_they_are(name):
    assert NodeTask(drfkit.load(name), "stratified", 0, "cpu").scaling is None


@given(st.lists(st.integers(0, 40), min_size=60, max_size=120).filter(lambda v: len(set(v)) > 30), st.integers(0, 99))
def test_copies_share_a_part_under_every_split_and_so_do_scaffolds_by_default(molecules, seed):
    copies = np.array(molecules)
    y, kinship, none = np.arange(len(copies)) % 2, Kinship(copies, copies // 3), np.full(len(copies), -1)
    for split, groups in ((None, kinship.scaffolds), ("random", copies), ("folds", copies)):
        part = split_graphs(y, none, split, seed, kinship)
        assert pd.Series(part).groupby(groups).nunique().max() == 1
        assert set(part) == {TRAIN, VAL, TEST}


def test_molecules_are_split_by_scaffold_and_a_chain_is_its_own():
    table = pd.DataFrame({"smiles": [*RINGS, *CHAINS, "OCC"], "y": np.linspace(0, 1, 45)})
    parts = GraphTask(read_graph(table), None, range(4), "cpu").parts.values()
    for part in parts:
        assert (part[:24].reshape(8, 3) == part[:24:3, None]).all()
        assert part[-1] == part[24 + CHAINS.index("CCO")]
        assert np.abs(np.bincount(part) - [27, 9, 9]).max() <= 2
    assert len({tuple(part[24:]) for part in parts}) == 4


def test_a_given_split_never_trains_on_a_molecule_that_it_tests():
    table = pd.DataFrame({"smiles": [*CHAINS, "OCC"], "y": np.linspace(0, 1, 21), "split": ["train"] * 20 + ["test"]})
    with pytest.warns(UserWarning, match="Left out 1 rows"):
        part = GraphTask(read_graph(table), None, 0, "cpu").parts[0]
    assert (part[CHAINS.index("CCO")], part[-1]) == (-1, TEST)


def test_a_table_of_molecules_is_read_whole_or_says_what_is_not():
    table = pd.DataFrame({"canonical_smiles": ["CCO", "CCC CCCO"], "a": [0.5, 1.5], "b": [None, 2.5]})
    with pytest.warns(UserWarning, match="'CCC CCCO'"):
        assert read_graph(table, label=["a", "b"])[0].y.nan_to_num(9).tolist() == [[0.5, 9]]
    for options, cause in (({}, "Set label to one of: a, b"), ({"label": "a", "features": ["b"]}, "from its SMILES")):
        with pytest.raises(ValueError, match=cause):
            read_graph(table, **options)


def test_inference_writes_no_file(tmp_path, monkeypatch):
    model = drfkit.search(nodes(TWO), architecture="attr_rewire/rel_rwpe/sum/none -> last", epochs=1).model
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path))
    assert not model(nodes(TWO, X + 1)).equal(model(nodes(TWO)))
    assert not list(tmp_path.iterdir())
