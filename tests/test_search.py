import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import drfkit
from drfkit import Architecture, MpnnDRF, Space, kernels
from drfkit.baselines.tuning import fit_baseline
from drfkit.datasets import generate
from drfkit.mpnndrf.shortlist import Origin, choose
from drfkit.training.full_graph import Fit, Training
from drfkit.training.task import NodeTask

from .conftest import real_data

SHORT = {"epochs": 25, "patience": 8, "layers": (1, 2)}
STRATEGIES = ["paper", "shortlist"]


def masked(n=90):
    data = generate(n, 0.7, classes=3, features=30, signal=0.4)
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(n) % 3 == which for which in range(3))
    return data


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_scrambling_the_test_labels_changes_no_prediction(strategy):
    data, scrambled = masked(), masked()
    scrambled.y[data.test_mask] = torch.arange(30) % 7  # with classes that exist nowhere else
    a, b = (drfkit.search(graph, seeds=[0, 1], strategy=strategy, **SHORT) for graph in (data, scrambled))
    pd.testing.assert_frame_equal(a.candidates, b.candidates, check_exact=True)
    assert all(torch.equal(a.predict_proba(seed), b.predict_proba(seed)) for seed in (0, 1))
    assert (a.runs.test != b.runs.test).all()


@pytest.mark.parametrize(("strategy", "n", "width"), [("paper", 1100, None), ("standard", 90, None), ("paper", 90, 20)])
def test_a_seed_depends_neither_on_its_company_nor_on_the_threads(strategy, n, width):
    data, settings = generate(n, 0.5), SHORT | {"strategy": strategy, "width": width}
    together, threads = drfkit.search(data, seeds=range(7), **settings), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for seed in (0, 3, 6):
            alone = drfkit.search(data, seeds=[seed], **settings)
            pd.testing.assert_frame_equal(alone.curve(), together.curve(seed), check_exact=True)
            assert torch.equal(alone.predict_proba(), together.predict_proba(seed))
    finally:
        torch.set_num_threads(threads)
    assert len({len(together.curve(seed)) for seed in range(7)}) > 1  # runs did leave the batch at different times


def test_the_default_search_of_a_seed_does_not_depend_on_its_company():
    together, alone = (drfkit.search(generate(90, 0.5), seeds, **SHORT) for seeds in (range(3), [2]))
    assert torch.equal(alone.predict_proba(), together.predict_proba(2))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_scores_are_those_of_the_predictions_at_the_best_validation_epoch(strategy):
    data = masked()
    result = drfkit.search(data, seeds=[4, 2], strategy=strategy, **SHORT)
    assert list(result.runs) == ["seed", "layers", "architecture", "val", "test", "peak_test", "majority"]
    for run in result.runs.itertuples():
        right, curve = (result.predict(run.seed) == data.y).numpy(), result.curve(run.seed)
        assert (run.val, run.test) == pytest.approx(
            (right[data.val_mask.numpy()].mean(), right[data.test_mask.numpy()].mean())
        )
        assert run.peak_test == max(curve.test.max(), run.test)
        if strategy == "paper":
            assert (run.val, len(curve)) == (curve.val.max(), min(25, result.fit(run.seed).best + 1 + 8))
        assert torch.equal(result.model_of(run.seed)(data).argmax(1), result.predict(run.seed))
    assert torch.equal(result.predict(), result.predict(4))


def test_search_leaves_its_input_and_the_global_generators_alone():
    data = masked()
    before, states = copy.deepcopy(data), (torch.get_rng_state(), np.random.get_state()[1].copy())
    drfkit.search(data, **SHORT).model(data)
    fit_baseline("gcn", NodeTask(data, None, [0], "cpu"), 0, Training(epochs=2), {})
    assert data.keys() == before.keys()
    assert all(torch.equal(data[key], value) and type(data[key]) is torch.Tensor for key, value in before)
    assert torch.equal(torch.get_rng_state(), states[0])
    assert (np.random.get_state()[1] == states[1]).all()


def test_a_model_can_be_saved_loaded_and_applied_to_another_graph(tmp_path):
    named = "gdc_heat/rel_lepe/max/concat, attr_rewire/self_gating/mean/sum x2 -> lstm_att coupled"
    result = drfkit.search(masked(), architecture=named, epochs=5, patience=None, width=6, k=3)
    assert (result.runs.architecture[0], result.runs.layers[0], len(result.curve())) == (named, 3, 5)
    result.model.save(tmp_path / "model.pt")
    torch.save(result.model, tmp_path / "pickled.pt")
    other = generate(40, 0.2, classes=3, features=30, seed=1)
    for model in (MpnnDRF.load(tmp_path / "model.pt"), torch.load(tmp_path / "pickled.pt", weights_only=False)):
        assert torch.equal(model(other.x, other.edge_index), result.model(other))
    with pytest.raises(ValueError, match=r"not written by MpnnDRF\.save"):
        MpnnDRF.load(tmp_path / "pickled.pt")
    with pytest.raises(ValueError, match="200 features, but the model takes 30"):
        result.model(generate(40, 0.2))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_candidate_stays_within_a_restricted_space(strategy):
    space = {
        "neighbours": "gdc_ppr",
        "weights": ["rw_norm", "rel_rwpe"],
        "fusions": ["mean", "concat"],
        "coupled": True,
    }
    result = drfkit.search(masked(), seeds=range(3), strategy=strategy, space=space, **SHORT)
    used = Space.around(map(Architecture.parse, result.candidates.architecture))
    assert used.coupled
    assert used.neighbours == ("gdc_ppr",)
    assert set(used.weights) <= {"rw_norm", "rel_rwpe"}
    assert set(used.fusions) <= {"mean", "concat"}


def test_alpha_finds_the_one_graph_that_helps():
    data = generate(600, 0.95, degree=10, signal=0.05, features=8)
    space = Space(("first_order", "rwse_rewire", "attr_rewire"), "sys_norm", "sum", "none", "last")
    result = drfkit.search(data, seeds=range(3), layers=2, strategy="paper", space=space, epochs=120)
    assert set(result.runs.architecture) == {"first_order/sys_norm/sum/none x2 -> last"}


def test_the_plain_form_trains_as_the_fused_one_does():
    settings = {
        "seeds": [0, 1],
        "strategy": "paper",
        "layers": 2,
        "epochs": 6,
        "space": {"aggregations": ["sum", "mean"]},
    }
    fused = drfkit.search(masked(), **settings)
    with kernels.plain():
        plain = drfkit.search(masked(), **settings)
    assert fused.runs.architecture.equals(plain.runs.architecture)
    torch.testing.assert_close(fused.predict_proba(1), plain.predict_proba(1), atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_learns():
    assert drfkit.search(generate(300, 0.9), device="cuda", layers=2, epochs=60).runs.test[0] > 0.8


@pytest.mark.parametrize(
    ("wins", "losses", "chosen"), [(2, 1, "plain"), (4, 2, "plain"), (2, 0, "rival"), (7, 3, "rival")]
)
def test_a_plain_member_holds_unless_beaten_by_a_standard_error(wins, losses, chosen):
    def fit(wrong):
        answers = np.isin(np.arange(40), wrong)
        return Fit(np.array([[0, 0, 1 - answers.mean(), 0]]), 0, {}, np.stack([~answers, answers]).astype(np.float32))

    fits = {"rival": fit(range(20, 20 + losses)), "plain": fit(range(wins))}
    assert choose(fits, {"rival": Origin.SEARCHED, "plain": Origin.PLAIN}, np.arange(40), np.zeros(40)) == chosen


def lead_over_baselines(data, seeds, **settings):
    rivals = [
        drfkit.train(data, name, seeds, split="stratified", **settings).runs.test.mean() for name in ("mlp", "gcn")
    ]
    return drfkit.search(data, seeds, split="stratified", **settings).runs.test.mean() - max(rivals)


@pytest.mark.parametrize(
    ("homophily", "structured", "least"), [(0.9, False, -0.02), (0.25, False, -0.02), (0.0, True, 0.02)]
)
def test_the_default_search_keeps_up_with_mlp_and_gcn(homophily, structured, least):
    data = generate(1000, homophily, structured=structured, signal=0.2)
    assert lead_over_baselines(data, [0], epochs=80, patience=30) > least


@real_data
def test_the_default_search_keeps_up_on_cora():
    assert lead_over_baselines(drfkit.load("cora"), [0], epochs=80, patience=30) > -0.01


@pytest.mark.parametrize("edges", [[[], []], [[0, 0, 0, 3], [1, 1, 0, 2]]])
def test_graphs_without_edges_test_nodes_or_some_labels_work(edges):
    data = Data(x=torch.eye(6), edge_index=torch.tensor(edges, dtype=torch.long), y=torch.tensor([0, 1, 0, 1, -1, -1]))
    data.train_mask, data.val_mask = torch.arange(6) < 2, torch.arange(6) >= 2
    result = drfkit.search(data, **SHORT)
    assert result.predict_proba().isfinite().all()
    assert result.predict().shape == (6,)
    assert np.isnan(result.runs.test[0])


def test_overflow_in_one_sample_does_not_end_a_deep_search():
    data = masked(300)
    data.edge_index = torch.ones(300, 300).nonzero().T
    space = Space("first_order", ("non_norm", "sys_norm"), "sum")
    result = drfkit.search(data, layers=30, space=space, epochs=8)
    assert result.predict_proba().isfinite().all()


def broken(**changes):
    data = masked()
    for name, change in changes.items():
        data[name] = change(data[name])
    return data


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        (broken(x=lambda x: x.index_fill(0, torch.tensor([5]), torch.nan)), {}, "NaN .* node 5"),
        (broken(x=lambda x: None), {}, "features x"),
        (broken(edge_index=lambda e: e + 1), {}, "edge at node 90, but the nodes run from 0 to 89"),
        (broken(y=lambda y: None), {}, "no labels"),
        (broken(y=lambda y: -1 - y), {}, "no labels"),
        (broken(y=lambda y: y * 30.0), {}, "may be classes or a quantity"),
        (broken(y=lambda y: y.clamp(max=1) * 2 - 1), {}, "only one class"),
        (broken(y=lambda y: y / 0), {}, "infinite"),
        (broken(y=lambda y: y[1:]), {}, "each of 90 nodes"),
        (masked(), {"metric": "auc"}, "Unknown metric 'auc'"),
        (broken(y=lambda y: y / 2), {"metric": "roc_auc"}, "kind 'regression'"),
        (broken(test_mask=lambda m: m.roll(1)), {}, "overlap: node 0 is in both train_mask and test_mask"),
        (broken(val_mask=lambda m: m & False), {}, "no labelled validation node"),
        (broken(val_mask=lambda m: m.nonzero()[:, 0]), {}, "val_mask must be a boolean"),
        (generate(30, 0.5), {"split": "given"}, "needs data.train_mask"),
        (masked(), {"split": "random"}, "Unknown split 'random'"),
        (masked(), {"strategy": "papr"}, "Did you mean 'paper'"),
        (masked(), {"epoch": 3}, "Did you mean 'epochs'"),
        (masked(), {"space": {"weights": ["attention"]}}, "Unknown candidate for weights 'attention'"),
        (masked(), {"space": {"neighbors": "first_order"}}, "Did you mean 'neighbours'"),
        (masked(), {"architecture": "first_order/sum -> last"}, "neighbours/weight/aggregation/combination"),
        (masked(), {"layers": 0}, "layers must be"),
        (masked(), {"dropout": 1}, "dropout must be"),
        (masked(), {"seeds": []}, "seeds is empty"),
        (masked(), {"device": "cuda:99"}, "not available"),
    ],
)
def test_bad_input_names_the_cause(data, settings, cause):
    with pytest.raises(ValueError, match=cause):
        drfkit.search(data, **settings)
