"""An override either changes a chosen model under a true label, or is refused."""

import numpy as np
import pytest
import torch

import drfkit
from drfkit import plans
from drfkit.plans.shared.setups import SETUPS


def demo(notebook, **parameters):
    return plans.EXPERIMENTS[notebook](**{"profile": "demo"} | parameters)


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
        demo(notebook, overrides=override, **chosen)


@pytest.mark.parametrize(
    ("notebook", "overrides", "chosen"),
    [
        ("lrgb", "lr=0.1,heads=2", {"models": "gcn"}),
        ("lrgb", "bond_types=false", {}),
        ("lrgb", "pe_graph=rewired", {"models": "drew_gcn,mixhop"}),
        ("lrgb", "schedule=cosine,plateau=3", {}),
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
        demo(notebook, overrides=overrides, **chosen)


@pytest.mark.parametrize(
    ("notebook", "name", "value", "chosen"),
    [
        ("drew_depth", "pe", "lappe", {}),
        ("drew_depth", "hidden", 64, {}),
        ("lrgb", "pe_graph", "rewired", {"profile": "paper"}),
        ("lrgb", "nu", 2, {}),
        ("lrgb", "plateau", 3, {"profile": "paper"}),
        ("lrgb", "heads", 2, {"models": "gcn,gps"}),
        ("qm9", "bond_types", False, {"profile": "paper"}),
        ("qm9", "nu", 2, {"models": "drew_gin"}),
        ("zinc_mixing", "layers", 5, {"tables": "quantile,mixing"}),
        ("graph_classification", "layers", 2, {"models": "gin"}),
        ("ablations", "lr", 0.003, {}),
    ],
)
def test_other_overrides_reach_every_chosen_model_that_reads_them(notebook, name, value, chosen):
    jobs = demo(notebook, overrides={name: value}, **chosen).jobs
    assert {job.cell.settings[name] for job in jobs if name in job.cell.settings and job.cell.method != "cost"} == {
        value
    }


def test_a_sweep_that_is_not_selected_keeps_its_labels():
    entries = demo("zinc_mixing", tables="quantile", overrides="layers=5").entries
    swept = [entry for entry in entries if entry.place["table"] == "depth"]
    assert {(entry.place["layers"], entry.cell.settings["layers"]) for entry in swept} == {(2, 2), (3, 3)}


def test_a_plugin_reads_what_it_has_parameters_for():
    drfkit.register_model("plain")(lambda features, classes: None)
    drfkit.register_model("dropping")(lambda features, classes, dropout: None)
    drfkit.register_rewiring("near")(lambda graph: graph.edge_index)
    for notebook in ("lrgb", "node_classification"):
        assert demo(notebook, models="dropping", overrides="dropout=0.3").jobs
        with pytest.raises(ValueError, match="reads dropout"):
            demo(notebook, models="plain", overrides="dropout=0.3")
    with pytest.raises(ValueError, match="reads neighbours"):
        demo("node_classification", models="mpnndrf+near", overrides="neighbours=first_order")
    assert demo("node_classification", models="mpnndrf", overrides="neighbours=near").jobs


def test_patience_is_refused_where_it_could_mean_two_things():
    with pytest.raises(ValueError, match=r"Use plateau for .* stop_after for"):
        demo("lrgb", overrides="patience=3")


OTHER = {"nu": 2, "max_hops": 1, "hop_weights": "mean", "residual": True, "tuned": True, "dropout": 0.4, "heads": 2}
OTHER |= {"head_layers": 2, "attention_dropout": 0.1, "gamma": 0.5, "powers": 3, "laplacian": "unnormalised"}
OTHER |= {"pe_graph": "rewired", "bond_types": False, "pe": "rwse", "layers": 2, "hidden": 40, "diffusion_degree": 2}
CELLS = {
    f"{notebook}-{job.cell.method}": job.cell
    for notebook, chosen in {
        "lrgb": {"datasets": "demo_multilabel"},
        "qm9": {},
        "zinc_mixing": {"models": "gcn,drew_gcn"},
        "drew_depth": {"tables": "ring"},
    }.items()
    for job in demo(notebook, **chosen).jobs
}


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_a_setting_that_a_cell_lacks_does_not_change_its_model(cell):
    setup, graphs = SETUPS[cell.procedure.kind], drfkit.load(cell.dataset)

    def output(settings):
        trainer = setup.trainer(cell.method, settings, graphs, 0, torch.device("cpu"))
        torch.manual_seed(0)
        return trainer.model.train()(next(trainer.batches(np.arange(3))))

    assert setup.settings(cell.method, OTHER | cell.settings).items() <= cell.settings.items()
    lacking = {name: OTHER[name] for name in OTHER.keys() - {"pe", "diffusion_degree"}}
    assert torch.equal(output(lacking | cell.settings), output(cell.settings))
