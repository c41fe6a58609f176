"""Plans, records and reports, without a kernel."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch_geometric.nn import GraphSAGE

import drfkit
from drfkit import datasets, plans
from drfkit.mpnndrf.neighbours import REWIRINGS
from drfkit.plans.shared.classification import NODE_BASELINE_REVISIONS
from drfkit.reporting import Report, tables
from drfkit.runs import Worker, estimates, execute
from drfkit.runs.hardware import cpu_name
from drfkit.runs.records import write_record

PLUGIN = Path(__file__).with_name("released") / "plugin.py"


def small(out, **parameters):
    usual = {"datasets": "demo_homophilic", "tables": "sound", "seeds": "0,1", "overrides": "epochs=4"}
    return plans.node_classification(out=out, **usual | parameters)


def test_finished_runs_are_reused_and_stale_or_damaged_ones_are_not(tmp_path, monkeypatch):
    assert small(tmp_path, models="mlp,mpnndrf").run() == (4, 0)
    assert small(tmp_path, models="mlp,mpnndrf", seeds="0-2").run() == (2, 4)
    assert small(tmp_path, models="mlp", force="true").run() == (2, 0)
    assert small(tmp_path, models="mlp", overrides="epochs=5").run() == (2, 0)

    next(tmp_path.glob("runs/*/mpnndrf/*-0.json")).write_text('{"format": 1, "se')
    with pytest.warns(UserWarning, match=r"-0\.json is damaged"):
        assert small(tmp_path, models="mpnndrf").run() == (1, 1)
    monkeypatch.setitem(NODE_BASELINE_REVISIONS, "mlp", 99)
    assert small(tmp_path, models="mlp,mpnndrf").run() == (2, 2)
    monkeypatch.setitem(datasets.CATALOGUE["demo_homophilic"].arguments, "num_nodes", 100)
    assert small(tmp_path, models="mlp").run() == (2, 0)


def test_a_record_holds_what_the_search_returns(tmp_path):
    plan = small(tmp_path, models="mpnndrf_paper", overrides="epochs=9, layers=1,2, weights=rw_norm,sys_norm")
    plan.run()
    record = json.loads(next(tmp_path.glob("runs/*/*/*-1.json")).read_text())
    assert record["settings"]["layers"] == [1, 2]
    assert record["settings"]["space"]["weights"] == ["sys_norm", "rw_norm"]
    run = drfkit.search(drfkit.load(record["dataset"]), seeds=1, **record["settings"]).runs.iloc[0]
    assert (record["architecture"], record["scores"]["test"]) == (run.architecture, run.test)
    assert max(record["curve"]["val"]) == pytest.approx(run.val, abs=1e-4)
    assert {"format", "data", "revisions", "seconds", "device", "versions", "commit"} <= record.keys()


def test_plugins_become_rows_and_an_edit_makes_their_records_stale(tmp_path):
    plugin = Path(shutil.copy(PLUGIN, tmp_path))
    parameters = {"plugins": str(plugin), "models": "gcn,my_sage,mpnndrf+full_two_hop"}
    plan = small(tmp_path, **parameters)
    assert plan.run() == (6, 0)
    ran = plan.runs().query("note == ''").model.value_counts()
    assert ran.to_dict() == {"GCN": 2, "my_sage": 2, "drfkit's default search on full_two_hop": 2}
    plugin.write_text(plugin.read_text().replace("num_layers=2", "num_layers=3"))
    with pytest.raises(ValueError, match="Run the cell that makes the plan again"):
        plan.run()
    assert small(tmp_path, **parameters).run() == (4, 2)


def test_only_the_last_version_of_a_plugin_is_current_whether_or_not_it_is_loaded(tmp_path):
    plugin = tmp_path / "near.py"
    for k in (2, 3):
        plugin.write_text(f"import drfkit\ndrfkit.register_rewiring('near')(lambda g: drfkit.rewiring.knn(g.x, {k}))")
        (job,) = (plan := small(tmp_path, plugins=plugin, models="mpnndrf+near", seeds="0")).jobs
        plan.run()
    assert drfkit.load_runs(tmp_path).revisions.tolist() == [job.cell.revisions]
    with REWIRINGS.built_in_only():
        assert drfkit.load_runs(tmp_path).revisions.tolist() == [job.cell.revisions]
    plugin.write_text(plugin.read_text() + "  # edited, and not run")
    assert drfkit.load_runs(tmp_path).empty


@pytest.mark.parametrize("when", ["always", "evaluating"])
@pytest.mark.parametrize(
    ("plan", "dataset"),
    [
        (plans.node_classification, "demo_homophilic"),
        (plans.graph_classification, "demo_classes"),
        (plans.lrgb, "demo_regression"),
    ],
)
def test_a_model_that_gives_nan_fails_and_leaves_no_record(plan, dataset, when, tmp_path):
    @drfkit.register_model("broken")
    class Broken(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x) * (1 if self.training and when == "evaluating" else torch.nan)

    with pytest.raises(ValueError, match=r"(?i)\bnan\b"):
        plan(out=tmp_path, models="broken", datasets=dataset, seeds="0").run()
    assert not list(tmp_path.glob("runs/*/*/*"))


def test_a_search_that_diverges_leaves_no_record(tmp_path):
    with pytest.raises(ValueError, match="NaN"):
        small(tmp_path, models="mpnndrf_paper", overrides="epochs=2,lr=1e38", seeds="0").run()
    assert not list(tmp_path.glob("runs/*/*/*"))


def test_a_plugin_keeps_its_own_values_for_settings_that_we_have_too(tmp_path):
    received = set()

    @drfkit.register_model("mine", gamma=(0.5, 0.9), layers=(7,), hidden=(3,))
    def mine(features, classes, gamma, layers, hidden, dropout):
        received.add((gamma, layers, hidden, dropout))
        return GraphSAGE(features, hidden, 1, classes)

    plans.lrgb(out=tmp_path, datasets="demo_regression", models="mine", overrides="dropout=0.25").run()
    assert received == {(0.5, 7, 3, 0.25)}


def test_a_label_that_the_output_cannot_encode_stops_no_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout", output := io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    (job,) = small(tmp_path, models="majority", overrides=None).jobs
    assert execute([job._replace(label="ν1")], Worker(tmp_path)) == (2, 0)
    assert rb"\u03bd1" in output.buffer.getvalue()


def test_an_estimate_never_mixes_machines(tmp_path):
    (job,) = small(tmp_path, models="mlp").jobs
    machines = [(1, "H100", cpu_name()), (10, "cpu", cpu_name()), (50, "cpu", "another"), (50, "cpu", "another")]
    for seed, (seconds, device, cpu) in enumerate(machines):
        result = {"scores": {}, "seconds": seconds, "device": device, "cpu": cpu}
        write_record(tmp_path, job.cell, seed, datasets.CATALOGUE[job.cell.dataset].fingerprint(), result)
    assert [estimates.seconds_a_run(job.cell, tmp_path, on_gpu=on_gpu) for on_gpu in (False, True)] == [10, 1]


def test_a_rewiring_sees_no_labels_and_its_result_is_checked():
    seen = []

    @drfkit.register_rewiring("beyond")
    def beyond(graph):
        seen.extend(graph.keys())
        return graph.edge_index + 1

    with pytest.raises(ValueError, match="rewiring 'beyond' has an edge at node 300"):
        drfkit.search(drfkit.load("demo_homophilic"), space={"neighbours": "beyond"})
    assert sorted(seen) == ["edge_index", "k", "x"]
    assert "beyond" not in drfkit.Space().neighbours


@pytest.mark.parametrize("seeds", ["0,1,2", "[0, 1, 2]", [0, 1, 2], "0-2", range(3)])
def test_lists_arrive_in_any_form(seeds, tmp_path):
    assert {job.seeds for job in small(tmp_path, seeds=seeds).jobs} == {(0, 1, 2)}


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"profile": "fast"}, "Unknown profile 'fast'"),
        ({"datasets": "texas"}, "demo profile uses none"),
        ({"profile": "quick"}, "Unknown data set 'demo_homophilic'"),
        ({"models": "gnc"}, "Unknown model 'gnc'"),
        ({"tables": "5"}, "Unknown table '5'"),
        ({"seeds": "three"}, "seeds must be"),
        ({"overrides": "rate=0.1"}, "Unknown setting 'rate'"),
        ({"overrides": "lr=fast"}, "lr must be"),
        ({"overrides": "lr 0.1"}, "overrides must read like"),
        ({"tag": "../up"}, "folder's name"),
        ({"device": "cuda:99"}, "not available"),
        ({"plugins": "absent.py"}, r"absent\.py"),
    ],
)
def test_bad_parameters_name_the_cause(parameters, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        small(tmp_path, **parameters)


def test_missing_data_stops_a_plan_before_it_trains(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    with pytest.raises(datasets.MissingData, match="No data for texas"):
        small(tmp_path, profile="quick", datasets="texas").run()
    assert not list(tmp_path.iterdir())


def test_an_unrun_cell_is_priced_by_the_same_model_on_the_same_data(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    monkeypatch.setattr(estimates, "REFERENCE", tmp_path / "none")
    chosen = {"datasets": "texas", "models": "mpnndrf_paper", "out": tmp_path}
    (job,) = plans.node_classification(profile="quick", tables="released", **chosen).jobs
    for seed, seconds in enumerate((14, 14, 500)):
        write_record(tmp_path, job.cell, seed, "made-up", {"scores": {}, "seconds": seconds})
    plan = plans.node_classification(profile="paper", tables="sound", **chosen)
    assert plan.seconds_a_run(plan.jobs[0]) == pytest.approx(sum(4 + depth for depth in range(2, 11)))


def test_a_plugin_never_stands_for_a_published_model_or_takes_a_built_in_revision(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    for name in ("GAT", "sage", "gine"):
        drfkit.register_model(name)(lambda features, classes: None)
    (job,) = plans.node_classification(profile="quick", datasets="texas", models="GAT", tables="released").jobs
    write_record(tmp_path, job.cell, 0, "made-up", {"scores": {"peak_test": 1, "test": 1}, "seconds": 1})
    plans.node_classification.entries.cache_clear()  # so that they are listed while the plugin is loaded
    assert plans.node_classification.evidence(tmp_path).score.isna().all()
    (job,) = plans.graph_classification(datasets="demo_classes", models="sage").jobs
    assert isinstance(job.cell.revisions["method"], str)
    with pytest.raises(ValueError, match="cannot be called 'gine'"):
        plans.lrgb()


def test_none_is_a_candidate_as_well_as_a_value(tmp_path):
    (job,) = small(tmp_path, models="mpnndrf", overrides="combinations=none,patience=none").jobs
    assert (job.cell.settings["space"]["combinations"], job.cell.settings["patience"]) == (["none"], None)


def test_the_reference_shows_beside_another_copy_of_the_data(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    (tmp_path / "Coauthor/CS/raw").mkdir(parents=True)
    (tmp_path / "Coauthor/CS/raw/ms_academic_cs.npz").write_text("other bytes")
    plan = plans.node_classification(profile="quick", out=tmp_path)
    numbers = Report(plan).compare(plan.runs().query("protocol == 'sound'")).numbers
    assert numbers.query("source == 'drfkit' and model == 'MpnnDRF' and dataset == 'cs'").runs.item() >= 3


@pytest.mark.parametrize("plan", [plans.node_classification, plans.ablations, plans.graph_classification])
def test_naming_a_data_set_or_model_restores_what_quick_leaves_out(plan):
    def runs(**named):
        return {(job.label, seed) for job in plan(profile="quick", **named).jobs for seed in job.seeds}

    every = {entry.cell.dataset for entry in plan(profile="quick").entries}
    assert runs() < runs(datasets=list(every))
    assert runs(models="random" if plan is plans.ablations else "mpnndrf") - runs()


def test_text_stays_text_in_markdown_and_latex():
    table = pd.DataFrame({"Model": ["_my_net_ | <b>50%</b> & *"]})
    assert tables.markdown(table).endswith(r"| \_my_net\_ \| \<b>50%\</b> \& \* |")
    assert r"\_my\_net\_" in tables.latex(table)
    assert r"50\%" in tables.latex(table)
