"""Records of format 1 open whole and count for today's cells, and a run made again gives their scores."""

import json

import pytest

import drfkit
from drfkit import plans
from drfkit.locations import REFERENCE
from drfkit.runs import Worker, read_cell

from .conftest import real_data

# Every setting that format 1 recorded for a network on a set of graphs, as the demo had them.
EVERY = {"layers": 3, "hidden": 32, "nu": 1, "max_hops": 0, "hop_weights": "sum", "residual": False, "tuned": False}
EVERY |= {"dropout": 0.0, "head_layers": 1, "heads": 4, "attention_dropout": 0.0, "gamma": 1e-6, "powers": 2}
EVERY |= {"diffusion_degree": 0, "pe": "none", "laplacian": "sym", "pe_graph": "input", "bond_types": True}
EVERY |= {"target": "all", "batch": 20, "accumulate": 1, "optimiser": "adam", "lr": 0.005, "weight_decay": 0.0}
EVERY |= {"clip": 0.0, "schedule": "constant", "patience": 20, "warmup": 0, "epochs": 2, "validate_every": 1}
EVERY |= {"stop_after": 0, "train_graphs": 0}
RING = {"layers": 5, "batch": 32, "lr": 0.01, "weight_decay": 5e-4, "schedule": "cosine", "train_graphs": 320}
ZINC = {"hidden": 26, "batch": 32, "lr": 1e-3, "schedule": "cosine", "clip": 1.0, "function": "exp", "quantile": 0.8}


def first_cell(notebook, **parameters):
    return plans.EXPERIMENTS[notebook](**{"profile": "demo"} | parameters).jobs[0].cell


def write_format_1(out, cell, changes, seed=0, name="0" * 10, **revisions):
    data = drfkit.datasets.CATALOGUE[cell.dataset].fingerprint()
    record = {"format": 1, "method": cell.method, "dataset": cell.dataset, "seed": seed, "settings": EVERY | changes}
    record |= {"data": data, "revisions": cell.revisions | revisions, "scores": {"loss": 0.5}, "seconds": 1.0}
    cell.folder(out).mkdir(parents=True, exist_ok=True)
    (cell.folder(out) / f"{name}-{data[:10]}-{seed}.json").write_text(json.dumps(record))
    return record


@pytest.mark.parametrize(
    ("notebook", "parameters", "changes"),
    [
        ("lrgb", {"models": "drew_gcn_lappe_released"}, {"pe": "lappe", "pe_graph": "rewired", "nu": "inf"}),
        ("lrgb", {"models": "gcn", "overrides": "schedule=plateau,plateau=3"}, {"schedule": "plateau", "patience": 3}),
        ("drew_depth", {"models": "gcn", "tables": "ring"}, RING),
        ("qm9", {"models": "spn", "targets": "mu"}, {"target": "mu", "nu": "inf", "max_hops": 10}),
        ("zinc_mixing", {"models": "gcn", "tables": "mixing"}, ZINC | {"function": "tanh"}),
    ],
)
def test_a_record_of_each_kind_opens_whole_and_counts(notebook, parameters, changes, tmp_path):
    cell = first_cell(notebook, **parameters)
    written = write_format_1(tmp_path, cell, changes)
    (record,) = read_cell(tmp_path, cell).values()
    assert (record["kind"], record["settings"]) == (cell.procedure.kind, cell.settings)
    assert record | {"settings": record["format_1_settings"]} == record | written
    assert len(drfkit.load_runs(tmp_path)) == 1


def test_cells_that_differed_only_in_what_they_did_not_read_become_one(tmp_path):
    cell = first_cell("drew_depth", models="gcn", tables="ring")
    write_format_1(tmp_path, cell, RING)
    for seed in (0, 1):
        write_format_1(tmp_path, cell, RING | {"pe": "lappe"}, seed, "1" * 10, spectrum=2)
    records = read_cell(tmp_path, cell)
    assert list(records) == drfkit.load_runs(tmp_path).seed.tolist() == [0, 1]
    assert records[1]["format_1_revisions"] == cell.revisions | {"spectrum": 2}


def test_a_plugins_record_counts(tmp_path):
    drfkit.register_model("mine")(lambda features, classes: None)
    cell = first_cell("lrgb", models="mine")
    write_format_1(tmp_path, cell, {})
    assert list(read_cell(tmp_path, cell)) == [0]


@real_data
@pytest.mark.parametrize(
    ("notebook", "chosen", "score", "margin"),
    [
        ("node_classification", {"models": "gcn", "datasets": "texas"}, "val", 0.06),
        ("graph_classification", {"models": "no_edges", "datasets": "cox2"}, "val", 0.06),
        ("drew_depth", {"models": "gcn", "tables": "ring"}, "accuracy", 0.06),
    ],
)
def test_a_run_of_the_reference_gives_its_scores_again(notebook, chosen, score, margin, tmp_path):
    """Another processor rounds otherwise, and training magnifies that. So only the first epoch must agree closely."""
    job = plans.EXPERIMENTS[notebook](profile="quick", seeds=0, **chosen).jobs[0]
    assert Worker(tmp_path)(job).error == ""
    again, recorded = (read_cell(folder, job.cell)[0] for folder in (tmp_path, REFERENCE))
    assert again["scores"][score] == pytest.approx(recorded["scores"][score], abs=margin)
    if again.get("tuned") == recorded.get("tuned"):
        assert again["curve"]["train_loss"][0] == pytest.approx(recorded["curve"]["train_loss"][0], rel=0.02)
