import math
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, MixHopConv
from torch_geometric.transforms import GDC
from torch_geometric.utils import to_dense_adj, to_dense_batch

import drfkit
from drfkit import HopShells, metrics, plans
from drfkit.baselines import message_passing as local_bodies
from drfkit.baselines import transformers as attention_bodies
from drfkit.baselines.bodies import BODIES
from drfkit.baselines.message_passing import Slot
from drfkit.baselines.qm9 import QM9_NETWORKS
from drfkit.datasets import GraphSet, prepare
from drfkit.datasets.graph_set import flatten
from drfkit.drew.cost import step_cost
from drfkit.plans.shared.setups import SETUPS
from drfkit.runs.records import write_record
from drfkit.training import scores
from drfkit.training.mini_batch import Trainer
from drfkit.training.objectives import Chemistry, NodeClasses
from drfkit.training.optimisers import optimiser_for
from drfkit.training.settings import BatchTraining

from .reference.trainers import trainer_for
from .strategies import dense, path

PLUGIN = Path(__file__).with_name("released") / "plugin.py"
CPU = torch.device("cpu")
SMALL = {"layers": 3, "hidden": 24, "batch": 20, "lr": 0.01}


def trainer(method, task, seed=0, **settings):
    return trainer_for(method, task, seed, **SMALL | settings)


def test_average_precision_by_hand():
    y = torch.tensor([[1, 0, 1], [0, 1, 1], [1, torch.nan, 1], [0, 0, 1]])
    out = torch.tensor([[4.0, 3, 0], [3, 2, 0], [2, 9, 0], [1, 1, 0]])
    # Hits at ranks 1 and 3; at rank 2, once the unlabelled graph is gone; and a label with one class, left out.
    assert scores.average_precision(out, y) == pytest.approx(((1 + 2 / 3) / 2 + 1 / 2) / 2)


def test_errors_and_f1_by_hand():
    assert scores.mean_absolute_error(torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([[2.0, 2], [0, 4]])) == 1
    assert scores.macro_f1(torch.zeros(4), torch.tensor([0, 0, 0, 1])) == pytest.approx((6 / 7 + 0) / 2)
    y = torch.zeros(2, 13).index_fill(1, torch.tensor([4]), 0.033486113 * 3)
    assert Chemistry("gap").score(torch.zeros(2, 1), y)["gap"] == pytest.approx(3)


def test_rare_classes_weigh_more():
    out = torch.tensor([[0.8, 0.2]] * 4).log()
    expected = -(3 * 0.25 * math.log(0.8) + 0.75 * math.log(0.2)) / 1.5
    assert NodeClasses().loss(out, Data(y=torch.tensor([0, 0, 0, 1]))).item() == pytest.approx(expected)


def test_three_kinds_of_mrr_by_hand():
    # Node 2 scores itself highest, then 3, 4, 5; its true tails are 3 and 5. The first graph has no true pair.
    z, graph = torch.tensor([[9.0], [9], [4], [3], [2], [1], [1], [1], [1]]), torch.tensor([0, 0, 1, 1, 1, 1, 2, 2, 2])
    ranks = scores.reciprocal_ranks(z, torch.tensor([[2, 2, 6], [3, 5, 8]]), graph, torch.tensor([0, 2, 6, 9]))
    second = [(1 / 2 + 1 / 4) / 2, (1 / 2 + 1 / 3) / 2, (1 + 1 / 2) / 2]
    torch.testing.assert_close(ranks, torch.tensor([[0, 0, 0], second, [1 / 2, 1 / 2, 1 / 1.5]]))  # the third ties


def test_mad_is_the_mean_cosine_distance():
    h = torch.randn(9, 4, generator=torch.Generator().manual_seed(0)).index_fill(0, torch.tensor([2]), 0)
    assert metrics.mad(h) == pytest.approx(1 - torch.cosine_similarity(h[:, None], h[None], dim=2).mean().item())


# (notebook, column, model, published count, parameters there that nothing uses)
COUNTS = [
    ("lrgb", "peptides-func", "DRew-GCN", 517_744, 0),
    ("lrgb", "peptides-func", "DRew-GCN+LapPE", 502_136, 0),
    ("lrgb", "peptides-func", "DRew-GIN", 514_269, 0),
    ("lrgb", "peptides-func", "DRew-GatedGCN", 494_939, 2 * 83 * 17),
    ("lrgb", "peptides-struct", "DRew-GCN+LapPE", 494_692, 0),
    ("lrgb", "pcqm-contact", "DRew-GCN", 514_656, 0),
    ("lrgb", "pascalvoc-sp", "DRew-GatedGCN+LapPE", 502_245, 2 * 120 * 8),
    ("qm9", "mu", "DRew-GIN (released)", 823_055, 2 * 95 + 25),
    ("qm9", "mu", "SPN (released)", 819_314, 2 * 128 + 25),
    ("lrgb", "peptides-func", "GCN", 507_910, 0),
    ("lrgb", "pcqm-contact", "GINE", 516_880, 0),
    ("lrgb", "pascalvoc-sp", "GatedGCN", 502_113, 0),
    ("lrgb", "pascalvoc-sp", "DIGL+LapPE", 502_245, 2 * 120 * 8),
    ("lrgb", "pascalvoc-sp", "MixHop+LapPE", 511_565, 0),
    ("lrgb", "peptides-func", "Transformer+LapPE", 488_426, (13 + 2 * 4) * 120),
    ("lrgb", "peptides-func", "SAN+LapPE", 492_718, 0),
    ("lrgb", "peptides-struct", "GPS+LapPE", 504_459, 0),
]


@pytest.mark.parametrize(("notebook", "column", "model", "published", "unused"), COUNTS)
def test_parameter_counts_are_the_published_ones(notebook, column, model, published, unused):
    entries = plans.EXPERIMENTS[notebook].entries("paper")
    cell = next(entry.cell for entry in entries if entry.model == model and column in entry.place.values())
    graphs = drfkit.load(f"demo_{drfkit.datasets.CATALOGUE[cell.dataset].task}")
    if "peptides" in column:
        graphs.tensors["y"] = torch.zeros(100, 10 if "func" in column else 11)
    if cell.settings.get("diffusion_degree"):
        graphs = prepare.prepare(graphs, diffusion_degree=2)
    network = SETUPS[notebook].model(cell.method, cell.settings, graphs)
    atoms = getattr(getattr(network, "nodes", None), "table", torch.empty(0, 0))  # one row more than theirs
    assert sum(weight.numel() for weight in network.parameters()) - atoms.size(1) == published - unused


@pytest.mark.parametrize(
    ("method", "task"),
    [*((name, "demo_regression") for name in BODIES), *((name, "demo_qm9") for name in QM9_NETWORKS)],
)
def test_every_model_learns_and_predicts_the_same_in_any_batch(method, task):
    pe = {"san": "lappe_transformer", "tuned_gcn": "rwse", "gps": "lappe"}.get(method, "none")
    run = trainer(
        method, task, epochs=8, pe=pe, hidden=32, schedule="cosine", optimiser="rmsprop" if "fa" in method else "adam"
    )
    run.fit()
    assert run.progress.curve[-1]["train_loss"] < 0.8 * run.progress.curve[0]["train_loss"]
    with torch.no_grad():
        alone = torch.cat([run.model(next(run.batches(np.array([i])))) for i in range(6)])
        torch.testing.assert_close(run.model(next(run.batches(np.arange(6)))), alone, atol=1e-4, rtol=1e-4)


def test_attention_graph_by_graph_equals_torchs_on_a_padded_batch():
    run = trainer("transformer", "demo_regression", hidden=32)
    attention, batch = run.model.body.blocks[0].attention.eval(), next(run.batches(np.arange(6)))
    h = torch.randn(batch.num_nodes, 32, requires_grad=True)
    padded, real = to_dense_batch(h, batch.batch)
    stock = torch.nn.MultiheadAttention.forward(attention, padded, padded, padded, key_padding_mask=~real)[0][real]
    inputs, pull = [h, *attention.parameters()], torch.randn_like(h)
    results = ([out, *torch.autograd.grad(out, inputs, pull)] for out in (attention(h, None, batch), stock))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("task", "score"), [("demo_nodes", "f1"), ("demo_links", "mrr_extended"), ("demo_multilabel", "ap")]
)
def test_training_improves_each_kind_of_target(task, score):
    run = trainer("drew_gin", task, epochs=25, nu="inf")
    before = run.evaluate("train")[score]
    run.fit()
    assert run.evaluate("train")[score] > before + 0.1


def test_drew_crosses_a_ring_that_is_too_long_for_fewer_layers():
    settings = {"epochs": 3, "train_graphs": 600, "schedule": "cosine"}
    assert trainer("drew_gcn", "ring-10", layers=5, **settings).fit()["accuracy"] == 1
    assert trainer("drew_gcn", "ring-10", layers=4, **settings).fit()["accuracy"] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("method", "task", "settings"),
    [
        ("drew_gcn", "demo_links", {"pe": "lappe", "plateau": 0, "lr": 0.3}),
        ("gps", "demo_multilabel", {"attention_dropout": 0.5, "schedule": "cosine", "warmup": 1, "accumulate": 2}),
        ("rgin_fa", "demo_qm9", {"optimiser": "rmsprop", "dropout": 0.1, "clip": 1.0}),
    ],
)
def test_an_interrupted_run_resumes_exactly(method, task, settings, tmp_path, monkeypatch):
    monkeypatch.setattr("drfkit.training.mini_batch.CHECKPOINT_SECONDS", 0)

    def fresh():
        return trainer(method, task, epochs=6, **settings)

    def interrupted(self, epoch, original=Trainer._train_epoch):
        loss = original(self, epoch)
        if epoch == 4:
            raise KeyboardInterrupt
        return loss

    undisturbed, state = fresh(), torch.get_rng_state()
    expected = undisturbed.fit()
    assert torch.equal(torch.get_rng_state(), state)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_train_epoch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fresh().fit(tmp_path / "checkpoint")
    assert torch.load(tmp_path / "checkpoint")["progress"]["epoch"] == 3
    resumed = fresh()
    assert resumed.fit(tmp_path / "checkpoint") == expected
    assert resumed.progress.curve == undisturbed.progress.curve

    (tmp_path / "checkpoint").write_bytes((tmp_path / "checkpoint").read_bytes()[:500])
    with pytest.warns(UserWarning, match="damaged"):
        assert fresh().fit(tmp_path / "checkpoint") == expected


@pytest.mark.parametrize("clip", [0, 0.5, 100])
def test_the_optimiser_takes_torchs_steps(clip):
    ours, theirs = (torch.nn.ParameterList([torch.ones(5, 3), torch.ones(4)]) for _ in range(2))
    optimiser, stock = (
        optimiser_for(ours, BatchTraining(lr=0.1, weight_decay=0.01)),
        torch.optim.Adam(theirs, 0.1, weight_decay=0.01),
    )
    for step in range(8):
        for a, b in list(zip(ours, theirs, strict=True))[: 1 if step in (0, 4) else 2]:
            a.grad, b.grad = (grad := step * torch.randn_like(a)).clone(), grad
        optimiser.update(clip)
        torch.nn.utils.clip_grad_norm_(theirs, clip or torch.inf)
        stock.step()
        stock.zero_grad()
    torch.testing.assert_close(list(ours), list(theirs))


def test_test_labels_change_no_weight_and_the_best_validation_epoch_is_kept():
    graphs = drfkit.load("demo_regression")
    scrambled = graphs.with_tensors("scrambled", y=graphs.tensors["y"].index_fill(0, graphs.splits["test"], 5))
    a, b = (trainer("drew_gcn", each, epochs=8, lr=0.3) for each in (graphs, scrambled))
    assert a.fit()["mae"] != b.fit()["mae"]
    assert all(map(torch.equal, a.model.parameters(), b.model.parameters(), strict=True))
    assert a.evaluate("val")["mae"] == min(row["val"] for row in a.progress.curve)


def test_the_two_switches_restore_the_released_behaviour():
    line = {"x": np.zeros((20, 9), int), "edge_index": path(20).T.numpy()}
    graphs = GraphSet("path", "regression", "a path of 20", flatten([line], [0]))
    for pe_graph, eigenvalue in (("input", 0.0136), ("rewired", 0.3254)):
        pe = prepare.prepare(graphs, hops=7, pe="lappe", pe_graph=pe_graph)[0].pe
        assert pe[0, :2, 1].tolist() == pytest.approx([0, eigenvalue], abs=5e-5)

    for bond_types in (True, False):
        run = trainer("drew_gin", "demo_qm9", bond_types=bond_types)
        batch = next(run.batches(np.arange(3)))
        before, batch.edge_type = run.model(batch), 3 - batch.edge_type
        assert torch.equal(run.model(batch), before) != bond_types


def test_digl_keeps_the_edges_that_pygs_diffusion_keeps():
    graph = drfkit.load("demo_regression")[0]
    edges = prepare.diffused(dense(graph.edge_index, graph.num_nodes), degree=4)
    options = {
        "diffusion_kwargs": {"method": "ppr", "alpha": 0.2},
        "sparsification_kwargs": {"method": "threshold", "eps": 0},
    }
    exact = GDC(normalization_out=None, **options)(Data(edge_index=graph.edge_index, num_nodes=graph.num_nodes))
    pagerank = to_dense_adj(exact.edge_index, edge_attr=exact.edge_attr)[0]
    kept = torch.zeros_like(pagerank, dtype=torch.bool).index_put_(tuple(torch.from_numpy(edges).T), torch.tensor(True))
    assert pagerank[kept].min() > pagerank[~kept].max()
    assert len(edges) == pytest.approx(4 * graph.num_nodes, abs=4)


def test_mixhop_and_the_tuned_gcn_equal_pygs_layers():
    batch = HopShells(1)(drfkit.load("demo_regression").batch([0, 1]))
    h = torch.randn(batch.num_nodes, 8)
    ours, theirs = local_bodies.MixHop(Slot(8), layers=1).eval(), MixHopConv(8, 8)
    for layer, weight in zip(theirs.lins, ours.weights[0], strict=True):
        layer.weight.data = weight.T
    torch.testing.assert_close(ours(h, None, batch), ours.norms[0](theirs(h, batch.edge_index)).relu())
    ours, theirs = local_bodies.TunedGCN(Slot(8), layers=1), GCNConv(8, 8)
    theirs.lin.weight.data = ours.weight[0].T
    torch.testing.assert_close(ours(h, None, batch), h + torch.nn.functional.gelu(theirs(h, batch.edge_index)))


def test_san_attention_pair_by_pair():
    batch = drfkit.load("demo_regression").batch([0, 1])
    layer = attention_bodies.SANAttention(8, 2, 0.3, torch.nn.Parameter(torch.randn(8)))
    h, e = 3 * torch.randn(batch.num_nodes, 8), torch.randn(batch.num_edges, 8)
    (q, k, far_q, far_k, value), edges = layer.nodes(h).chunk(5, dim=1), batch.edge_index.T.tolist()
    for v in (0, batch.num_nodes - 1):
        sums = mass = 0
        for u in (u for u in range(batch.num_nodes) if u != v and batch.batch[u] == batch.batch[v]):
            near = [u, v] in edges
            product = (
                q[v] * k[u] * layer.edge(e[edges.index([u, v])])
                if near
                else far_q[v] * far_k[u] * layer.non_edge(layer.absent)
            )
            score = (product.view(2, 4).sum(1, keepdim=True) / 2).clamp(-5, 5).exp() * (1 if near else 0.3) / 1.3
            sums, mass = sums + score * value[u].view(2, 4), mass + score
        torch.testing.assert_close(layer(h, e, batch)[v], layer.out((sums / (mass + 1e-6)).flatten()))


def test_static_rewiring_keeps_about_twice_the_memory():
    dynamic, static = (step_cost(drfkit.load("demo_multilabel"), 12, 16, flag, 0, CPU) for flag in (False, True))
    assert 1.3 < static["megabytes"] / dynamic["megabytes"] < 2


def test_a_body_that_needs_edge_features_refuses_rewired_edges():
    with pytest.raises(ValueError, match="GINE needs edge features"):
        trainer("gine", "demo_regression", diffusion_degree=3)


def test_a_registered_model_is_a_row_of_the_lrgb_table(tmp_path):
    plan = plans.lrgb(profile="demo", out=tmp_path, plugins=str(PLUGIN), models="my_sage")
    assert plan.run() == (4, 0)
    runs = plan.runs().set_index("model")
    assert runs.score["my_sage"].notna().tolist() == [True] * 4
    assert (runs.note["GPS+LapPE"] == "not run").all()


def test_the_paper_profile_holds_every_cell_and_absent_data_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    lrgb, qm9 = (each.numbers(each.evidence(tmp_path)) for each in (plans.lrgb, plans.qm9))
    assert [lrgb.verdict.tolist(), qm9.verdict.tolist()] == [["no data"] * 72, ["no data"] * 60]
    graphs = plans.lrgb(profile="paper", out=tmp_path).runs().query("dataset == 'pascalvoc-sp'").graph
    assert graphs.tolist()[:6] == ["boundary", "kNN"] * 3
    assert len(plans.drew_depth(profile="paper", tables="depth").jobs) == 40


def test_a_joint_qm9_model_is_labelled_and_never_judged(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    (job,) = plans.qm9(profile="paper", targets="all", models="drew_gin_released").jobs
    result = {"scores": dict.fromkeys(Chemistry("all").names, 2.0), "seconds": 1, "training_graphs": 110_484}
    for seed in job.seeds:
        write_record(tmp_path, job.cell, seed, "made-up", result)
    runs = plans.qm9.evidence(tmp_path)
    rows = plans.qm9.numbers(runs).query("runs > 0")
    assert (len(rows), set(rows.verdict)) == (12, {"reduced budget"})
    assert set(rows.protocol) == {"all twelve targets in one model, as released"}
    assert "22 more molecules" in " ".join(plans.qm9.claims(runs)[0].evidence)
