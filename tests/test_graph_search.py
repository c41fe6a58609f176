"""MpnnDRF and its baselines on sets of graphs."""

import functools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj

import drfkit
from drfkit import GraphMpnnDRF, MpnnDRF, Space, plans
from drfkit.baselines.classifiers import CLASSIFIERS, Census, Classifier, Shape, soft_pool
from drfkit.datasets import TEST, TRAIN, VAL, GraphSet, generated
from drfkit.datasets.prepare import prepare
from drfkit.datasets.splits import split_graphs
from drfkit.layers.graph_inputs import Inputs
from drfkit.mpnndrf.neighbours import NEIGHBOURS, Unlabelled, apply_rewiring, neighbourhoods
from drfkit.training import mini_batch, scores
from drfkit.training.graph_task import GraphTask
from drfkit.training.settings import BatchTraining

from .conftest import real_data
from .reference.mixture import graph_mixture, gumbel_sample, rewired_alone
from .strategies import graphs

SHORT = {"epochs": 3, "layers": 2, "hidden": 8, "width": 6, "batch": 16}
PARTS = {"train": range(20), "val": range(20, 30), "test": range(30, 40)}


def some(kind="rings", count=40):
    return list(GraphSet(kind, "class", kind, generated.motifs(kind, count)))


def molecules():
    chains = list(drfkit.load("demo_multilabel")[:40])
    return [
        Data(x=graph.x, edge_index=graph.edge_index, edge_attr=graph.edge_attr, y=graph.y[0, :1].long())
        for graph in chains
    ]


@settings(max_examples=15)
@given(st.lists(graphs(20), min_size=1, max_size=4))
def test_a_batch_is_rewired_and_encoded_as_each_of_its_graphs_alone(members):
    rng = torch.Generator().manual_seed(0)
    each = [Data(x=torch.randint(3, (n, 4), generator=rng).float(), edge_index=edges) for edges, n in members]
    batch = Batch.from_data_list(each)
    joined = Unlabelled(batch.x, batch.edge_index, None, batch.batch, remember=False)
    alone = [Unlabelled(graph.x, graph.edge_index, remember=False) for graph in each]
    for name in NEIGHBOURS:
        expected = [apply_rewiring(name, graph) + first for graph, first in zip(alone, batch.ptr[:-1], strict=True)]
        assert torch.equal(apply_rewiring(name, joined), torch.cat(expected, dim=1)), name
    order = np.arange(len(each))[::-1].copy()
    taken = neighbourhoods([joined], NEIGHBOURS, Space().weights).take(order)
    for a, b in zip(taken.arrays, neighbourhoods(alone[::-1], NEIGHBOURS, Space().weights).arrays, strict=True):
        assert np.array_equal(a, b)


def test_the_supernet_on_a_batch_equals_the_full_mixture():
    space, batch = Space(aggregations=("sum", "mean")), Batch.from_data_list(some()[:5])
    model = GraphMpnnDRF(None, {"nodes": 3, "edges": 0}, 2, hidden=8, width=6, dropout=0, space=space, layers=2)
    torch.manual_seed(1)
    ours = model(batch)
    controller, weights = model.net.controller, list(model.parameters())
    torch.manual_seed(1)
    noise = type(controller.streams)([int(torch.randint(2**62, ()))]).gumbel(*controller.allowed.shape)[0]
    sample = gumbel_sample(controller.log_alpha[0], noise, torch.from_numpy(controller.allowed), 0.5)
    exact = graph_mixture(model, Batch.from_data_list(rewired_alone(some()[:5], NEIGHBOURS)), sample)
    torch.testing.assert_close(ours, exact, atol=1e-3, rtol=1e-3)
    for a, b in zip(
        *(torch.autograd.grad(out[0, 0], weights, materialize_grads=True) for out in (ours, exact)), strict=True
    ):
        torch.testing.assert_close(a, b, atol=2e-3 * max(1, b.abs().max().item()), rtol=0)


@pytest.mark.parametrize("strategy", ["paper", "shortlist", "random"])
def test_test_labels_and_other_seeds_change_no_prediction(strategy):
    scrambled = some()
    for number in PARTS["test"]:
        scrambled[number].y = torch.tensor([number % 5])
    state = torch.get_rng_state()
    a = drfkit.search(some(), [0, 1], split=PARTS, strategy=strategy, **SHORT)
    b = drfkit.search(scrambled, [1], split=PARTS, strategy=strategy, **SHORT)
    assert torch.equal(a.predict_proba(1), b.predict_proba(1))
    assert a.runs.test[1] != b.runs.test[0]
    assert a.model_of(1)(some()[0]).shape == (1, 2)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("make", [some, molecules, lambda: some("communities")])
def test_a_saved_model_gives_each_graph_its_prediction_in_any_batch(make, tmp_path):
    named = "rwse_rewire/rel_lepe/max/concat, attr_rewire/self_gating/sum/sum, gdc_ppr/rw_norm/mean/none -> lstm_att"
    data = make()
    result = drfkit.search(data, split=PARTS, architecture=named, **SHORT)
    result.model.save(tmp_path / "model.pt")
    model = MpnnDRF.load(tmp_path / "model.pt")
    for members in ([3], [7, 3, 39]):
        batch = data[3] if len(members) == 1 else Batch.from_data_list([data[number] for number in members])
        torch.testing.assert_close(model(batch).softmax(1), result.predict_proba()[members])
    right = (result.predict() == torch.cat([graph.y for graph in data])).numpy()
    assert (result.runs.val[0], result.runs.test[0]) == pytest.approx((right[20:30].mean(), right[30:].mean()))


def test_edges_in_one_direction_give_the_same_result():
    halved = molecules()
    for graph in halved:
        graph.edge_index, graph.edge_attr = graph.edge_index[:, ::2], graph.edge_attr[::2]
    a, b = (drfkit.search(data, strategy="paper", **SHORT).predict_proba() for data in (molecules(), halved))
    assert torch.equal(a, b)


def test_two_lists_of_graphs_never_share_a_key_in_the_cache():
    assert len({GraphTask(data, None, 0, "cpu").graphs.version for data in (some(), some(), some("colours"))}) == 2


def test_inputs_by_hand():
    batch = Data(x=torch.tensor([[0, 1], [1, 7], [1, 0]]), edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    batch.edge_attr, batch.batch = torch.tensor([[0], [0], [1], [1]]), torch.zeros(3, dtype=torch.long)
    assert Inputs([2, 2], [2])(batch).tolist() == [[1, 0, 0, 1, 1, 0], [0, 1, 0, 0, 1, 1], [0, 1, 1, 0, 0, 1]]
    assert Inputs(0, 0)(batch).argmax(1).tolist() == [1, 2, 1]


def test_the_search_finds_what_only_the_edges_say():
    data = some("colours", 400)
    searched, blind = (
        drfkit.search(data, strategy="standard", layers=2, epochs=25, space=space).runs.test[0]
        for space in (None, {"fusions": "first", "coupled": True})
    )
    assert searched > blind + 0.1


def test_regression_multilabel_and_unlabelled_graphs():
    data = some()
    for graph in data:
        graph.y = torch.tensor([1000.0 + graph.num_nodes])
    data[0].y = torch.tensor([torch.nan])
    result = drfkit.search(data, strategy="standard", **SHORT | {"epochs": 25, "lr": 0.02})
    assert (result.metric, result.predictions().part[0]) == ("mae", "")
    assert result.runs.peak_test[0] <= result.runs.test[0] < result.runs.majority[0]
    result = drfkit.search(drfkit.load("demo_multilabel"), strategy="paper", **SHORT)
    assert (result.metric, result.predict().shape) == ("ap", (100, 3))


@pytest.mark.parametrize(
    ("rows", "metric", "kind"),
    [
        ([0.0, 1.0, 2.0], None, "class"),
        ([0.0, 1.0, 2.0], "mae", "regression"),
        ([0.5, 1.0], None, "regression"),
        ([[[0, 5]], [[1, 3]]], None, "regression"),
    ],
)
def test_the_targets_say_what_kind_of_task_it_is(rows, metric, kind):
    data = [Data(**graph.to_dict() | {"y": torch.tensor(rows[i % len(rows)])}) for i, graph in enumerate(some())]
    assert GraphTask(data, None, 0, "cpu", metric).kind == kind


def test_a_record_says_what_stood_in_for_features_and_how_it_was_computed(tmp_path):
    plans.graph_classification(profile="demo", out=tmp_path, models="gcn").run()
    runs = drfkit.load_runs(tmp_path)[["inputs", "kernels", "deterministic"]]
    assert runs.to_numpy().tolist() == [["features", "numba", True], ["one-hot degree", "numba", True]]


def test_an_interrupted_search_resumes_exactly(tmp_path, monkeypatch):
    short = SHORT | {"epochs": 10}  # the default search gives each member three of them
    expected, epoch, calls = drfkit.search(some(), **short), mini_batch.Trainer._epoch, []

    def interrupted(*args):
        calls.append(1)
        if len(calls) in (2, 9):
            raise KeyboardInterrupt
        epoch(*args)

    monkeypatch.setattr(mini_batch.Trainer, "_epoch", interrupted)
    monkeypatch.setattr(mini_batch, "CHECKPOINT_SECONDS", 0)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            drfkit.search(some(), checkpoints=tmp_path, **short)
    pd.testing.assert_frame_equal(drfkit.search(some(), checkpoints=tmp_path, **short).candidates, expected.candidates)
    assert len(calls) == 2 + 3 * (1 + len(expected.candidates))
    assert not drfkit.search(some("colours"), checkpoints=tmp_path, **short).candidates.equals(expected.candidates)


def test_ten_folds_are_stratified_and_test_each_graph_once():
    y = np.repeat([-1, 0, 1], [5, 70, 30])
    parts = np.stack([split_graphs(y, np.full(105, -1), "folds", seed) for seed in range(10)])
    assert (parts == TEST).sum(0).tolist() == (parts == VAL).sum(0).tolist() == [0] * 5 + [1] * 100
    assert [np.bincount(y[parts[3] == which]).tolist() for which in (TRAIN, VAL, TEST)] == [[56, 24], [7, 3], [7, 3]]


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30))
def test_roc_auc_is_that_of_scikit_learn(rows):
    answers, y = torch.tensor([*rows, (2, False), (2, True)]).T
    assert scores.roc_auc(answers.float(), y) == pytest.approx(roc_auc_score(y, answers))


def test_roc_auc_by_hand():
    assert scores.roc_auc(torch.tensor([0.1, 0.5, 0.5, 0.9]), torch.tensor([0, 0, 1, 1])) == 3.5 / 4
    assert np.isnan(scores.roc_auc(torch.tensor([0.1, 0.5]), torch.tensor([1, 1])))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_baseline_learns_and_ignores_its_batch(name):
    task = GraphTask(molecules(), PARTS, 0, "cpu")
    task.graphs.tensors["part"] = torch.from_numpy(task.parts[0])
    graphs = prepare(task.graphs, pe="lappe_transformer" if name == "san" else "none")
    model = functools.partial(Classifier, name, Shape(2, 32, 0.2), task.target_scaling(0), Census.of(graphs))
    training = BatchTraining(epochs=6, batch=64, lr=0.01, schedule="constant")
    trainer = mini_batch.Trainer(lambda _: model(), graphs, task.objective(), training, 0, "cpu")
    trainer.fit()
    assert trainer.progress.curve[-1]["train_loss"] < trainer.progress.curve[0]["train_loss"]
    torch.testing.assert_close(trainer.predict(np.arange(9))[4:5], trainer.predict(np.array([4])), atol=1e-4, rtol=1e-4)


def test_sparse_diffpool_equals_pygs_dense_one():
    data = some()[:3]
    batch = Batch.from_data_list(data)
    logits = torch.randn(batch.num_nodes, 4)
    ours = soft_pool(batch.x, logits.softmax(1), batch)
    for i, graph in enumerate(data):
        exact = gnn.dense_diff_pool(graph.x, to_dense_adj(graph.edge_index), logits[batch.batch == i], normalize=False)
        for a, b in zip(ours, exact, strict=False):
            torch.testing.assert_close(a[i], b.squeeze(0), atol=1e-4, rtol=1e-4)


def changed(number, **fields):
    data = some()
    data[number] = Data(**data[number].to_dict() | fields)
    return data


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([], {}, "data set or list"),
        ([*some(), "graph"], {}, "Graph 40: It must be a PyG Data"),
        (changed(3, y=None), {}, "Graph 3: y must be"),
        (changed(2, x=torch.ones(30, 5)), {}, "Graph 2: Its x differs"),
        (changed(2, x=torch.full((30, 3), torch.nan)), {}, "Graph 2: x holds NaN"),
        (changed(1, edge_index=torch.tensor([[0], [99]])), {}, "Graph 1: edge_index has an edge at node 99"),
        (changed(0, y=torch.arange(5)), {}, "one label for each graph"),
        (some()[::2], {}, "only one class"),
        (some(), {"metric": "auc"}, "Unknown metric"),
        (some(), {"split": "scaffold"}, "needs molecules"),
        (some(), {"split": "given"}, "no split of its own"),
        (some(), {"split": PARTS | {"val": [0]}}, "another part"),
        (drfkit.load("demo_nodes"), {}, "a label a graph"),
    ],
)
def test_bad_input_names_the_cause(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        drfkit.search(data, **options)


def test_the_table_quotes_the_searches_that_it_does_not_run(tmp_path):
    experiment = plans.graph_classification
    (row,) = (
        experiment.numbers(experiment.evidence(tmp_path)).query("model == 'PAS' and dataset == 'cox2'").itertuples()
    )
    assert (row.published, row.published_std, row.runs) == (83.44, 6.33, 0)


@real_data
@pytest.mark.parametrize(("name", "stem"), [("mutag", "MUTAG"), ("cox2", "COX2")])
def test_the_tu_reader_equals_pygs(name, stem):
    from torch_geometric.io import read_tu_data

    theirs, slices, sizes = read_tu_data(str(drfkit.datasets.CATALOGUE[name].path), stem)
    ours = drfkit.load(name).tensors
    assert torch.equal(ours["x"].float(), theirs.x[:, sizes["num_node_attributes"] :])
    assert torch.equal(ours["edge_index"].T.long(), theirs.edge_index)
    assert (ours["y"].tolist(), ours["edges"].tolist()) == (theirs.y.tolist(), slices["edge_index"].tolist())
    assert name != "mutag" or torch.equal(ours["edge_attr"].float(), theirs.edge_attr)


@real_data
def test_molhiv_is_read_from_its_raw_tables():
    data = drfkit.load("ogbg-molhiv")
    assert [len(part) for part in data.splits.values()] == [32901, 4113, 4113]
    assert (int(data.tensors["y"].sum()), data[0].x.shape[1], data[0].edge_attr.shape[1]) == (1443, 9, 3)
