"""An override either changes a chosen model under a true label, or is refused."""

import numpy as np
import pytest
import torch

import drfkit
from drfkit import plans
from drfkit.plans.drew_cells import SETTINGS
from drfkit.plans.overrides import read_by_network
from drfkit.training.mini_batch import Trainer
from drfkit.training.settings import settings_from


@pytest.mark.parametrize(
    ("notebook", "override", "chosen"),
    [
        ("drew_depth", "nu=2", {"tables": "depth"}),
        ("drew_depth", "NU=1", {"tables": "ring"}),
        ("drew_depth", "layers=4", {"models": "gcn"}),
        ("zinc_mixing", "layers=3", {}),
        ("qm9", "nu=2", {}),
        ("qm9", "bond_types=true", {"models": "spn_released"}),
        ("lrgb", "pe_graph=input", {"models": "digl_released"}),
        ("ablations", "neighbours=first_order", {}),
        ("ablations", "coupled=true", {"models": "full"}),
        ("ablations", "architecture=first_order/non_norm/mean/none x2 -> concat", {}),
    ],
)
def test_a_swept_setting_cannot_be_overridden(notebook, override, chosen):
    with pytest.raises(ValueError, match=f"(?i){override.partition('=')[0]} cannot be overridden"):
        plans.PLANS[notebook](overrides=override, **chosen)


@pytest.mark.parametrize(
    ("notebook", "overrides", "chosen"),
    [
        ("lrgb", "lr=0.1,heads=2", {"models": "gcn"}),
        ("lrgb", "bond_types=false", {}),
        ("lrgb", "pe_graph=rewired", {"models": "drew_gcn,mixhop"}),
        ("lrgb", "schedule=cosine,patience=3", {}),
        ("qm9", "pe=rwse", {}),
        ("qm9", "dropout=0.5", {"models": "spn"}),
        ("zinc_mixing", "nu=2", {"models": "gcn,gin"}),
        ("drew_depth", "hidden=64", {"tables": "cost"}),
        ("drew_depth", "pe=lappe", {"tables": "ring"}),
        ("node_classification", "layers=3", {"models": "gcn,mlp"}),
        ("node_classification", "hidden=8", {"models": "sgc"}),
        ("node_classification", "epochs=8", {"models": "majority"}),
        ("graph_classification", "weights=rw_norm", {"models": "gin"}),
    ],
)
def test_an_override_that_no_chosen_model_reads_is_refused(notebook, overrides, chosen):
    unread = overrides.split(",")[-1].partition("=")[0]
    with pytest.raises(ValueError, match=f"No chosen model reads {unread} "):
        plans.PLANS[notebook](overrides=overrides, **chosen)


@pytest.mark.parametrize(
    ("notebook", "name", "value", "chosen"),
    [
        ("drew_depth", "pe", "lappe", {}),
        ("drew_depth", "hidden", 64, {}),
        ("lrgb", "pe_graph", "rewired", {"profile": "paper"}),
        ("lrgb", "nu", 2, {}),
        ("lrgb", "heads", 2, {"models": "gcn,gps"}),
        ("qm9", "bond_types", False, {"profile": "paper"}),
        ("qm9", "nu", 2, {"models": "drew_gin"}),
        ("zinc_mixing", "layers", 5, {"tables": "quantile,mixing"}),
        ("graph_classification", "layers", 2, {"models": "gin"}),
        ("ablations", "lr", 0.003, {}),
    ],
)
def test_other_overrides_reach_every_chosen_model(notebook, name, value, chosen):
    jobs = plans.PLANS[notebook](overrides={name: value}, **chosen).jobs
    assert {job.cell.settings[name] for job in jobs if job.cell.method != "cost"} == {value}


def test_a_sweep_that_is_not_selected_keeps_its_labels():
    entries = plans.zinc_mixing(tables="quantile", overrides="layers=5").entries
    assert {entry.column: entry.cell.settings["layers"] for entry in entries if entry.protocol == "depth"} == {
        "2": 2,
        "3": 3,
    }


def test_a_plugin_reads_what_it_has_parameters_for():
    drfkit.register_model("plain")(lambda features, classes: None)
    drfkit.register_model("dropping")(lambda features, classes, dropout: None)
    drfkit.register_rewiring("near")(lambda graph: graph.edge_index)
    for plan in (plans.lrgb, plans.node_classification):
        assert plan(models="dropping", overrides="dropout=0.3").jobs
        with pytest.raises(ValueError, match="reads dropout"):
            plan(models="plain", overrides="dropout=0.3")
    with pytest.raises(ValueError, match="reads neighbours"):
        plans.node_classification(models="mpnndrf+near", overrides="neighbours=first_order")
    assert plans.node_classification(models="mpnndrf", overrides="neighbours=near").jobs


OTHER = {"nu": 2, "max_hops": 1, "hop_weights": "mean", "residual": True, "tuned": True, "dropout": 0.4, "heads": 2}
OTHER |= {"head_layers": 2, "attention_dropout": 0.1, "gamma": 0.5, "powers": 3, "laplacian": "unnormalised"}
OTHER |= {"pe_graph": "rewired", "bond_types": False, "patience": 1, "warmup": 1, "pe": "rwse"}
CELLS = {
    f"{notebook}-{job.cell.method}": job.cell
    for notebook, chosen in {
        "lrgb": {"datasets": "demo_multilabel"},
        "qm9": {},
        "zinc_mixing": {"models": "gcn,drew_gcn"},
        "drew_depth": {"tables": "ring"},
    }.items()
    for job in plans.PLANS[notebook](**chosen).jobs
}


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_the_settings_that_count_as_unread_do_not_change_the_model(cell):
    def output(settings):
        trainer = Trainer(cell.method, drfkit.load(cell.dataset), settings_from(settings), 0, torch.device("cpu"))
        torch.manual_seed(0)
        return trainer.model.train()(next(trainer.batches(np.arange(3))))

    unread = {name: OTHER[name] for name in set(SETTINGS) - read_by_network(cell) - {"diffusion_degree"}}
    assert torch.equal(output(cell.settings | unread), output(cell.settings))
