"""The report on the user's own files, and scoring new ones."""

import nbformat
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import drfkit
from drfkit import plans, tasks
from drfkit.cli import app
from drfkit.own import fitting
from drfkit.own.report import YourReport
from drfkit.plans.your_graph import example_tables

ONE_MODEL = "architecture=first_order/sys_norm/sum/none -> last,epochs="


@pytest.fixture
def files(tmp_path):
    for name, table in zip(("e.csv", "n.csv"), example_tables(), strict=True):
        table.to_csv(tmp_path / name, index=False)
    return {"edges": tmp_path / "e.csv", "nodes": tmp_path / "n.csv", "out": tmp_path / "out"}


def written(plan):
    report = YourReport(plan)
    report.reading()
    report.keep(drfkit.search(plan.data, **plan.search | {"epochs": 2, "seeds": 0, "strategy": "standard"}))
    return report


def test_each_input_has_a_folder_that_is_replaced_whole(files):
    plan, other = plans.your_graph(**files), plans.your_graph(**files, label="age")
    assert len({plan.folder, other.folder, plans.your_graph(out=files["out"]).folder}) == 3
    written(plan).save()
    (plan.folder / "stale.csv").write_text("")
    before = {file: file.read_bytes() for file in plan.folder.iterdir()}
    unfinished = written(plan)
    assert {file: file.read_bytes() for file in plan.folder.iterdir()} == before
    for _ in range(2):  # as when a cell is run again
        unfinished.reading()
        unfinished.save()
        assert {file.name for file in before} - {file.name for file in plan.folder.iterdir()} == {"stale.csv"}
    text = (plan.folder / "README.md").read_text()
    assert [text.count(part) for part in ("nodes: ", "## How the files were read", "## Your files")] == [1, 1, 1]
    assert list(plan.folder.parent.iterdir()) == [plan.folder]


def test_a_run_that_fails_leaves_the_last_report_as_it_was(files, monkeypatch):
    def fake(notebook, executed, *_):
        executed.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(nbformat.v4.new_notebook(metadata={"outcome": outcome}), executed)
        return outcome

    monkeypatch.setattr(tasks, "launch", fake)
    command = ["run", "your_graph", "--out", files["out"], "-p", "edges", files["edges"], "-p", "nodes", files["nodes"]]
    for outcome in ("", "It failed."):
        assert CliRunner().invoke(app, list(map(str, command))).exit_code == bool(outcome)
        assert nbformat.read(plans.your_graph(**files).folder / "your_graph.ipynb", 4).metadata.outcome == ""


def test_the_example_never_replaces_someones_predictions(tmp_path):
    folder = plans.your_graph(out=tmp_path).folder
    folder.mkdir(parents=True)
    (folder / "source.txt").write_text("edges: mine.csv")
    assert plans.your_graph(out=tmp_path).folder != folder


def test_your_files_stay_out_of_the_references_folder(files):
    assert plans.your_graph(profile="reference", out=files["out"]).folder.parent.name == "reference"
    assert plans.your_graph(**files, profile="reference", seeds=0).folder == plans.your_graph(**files).folder


def test_parameters_as_the_command_line_gives_them(files, tmp_path):
    table = pd.read_csv(files["nodes"]).rename(columns={"label": "club", "age": "age [years]"})
    table.assign(fold=["train", "train", "test"] * 40).to_csv(files["nodes"], index=False)
    assert not plans.your_graph(**files).labelled
    plan = plans.your_graph(**files, label="age [years]", split="fold")
    assert (plan.search["metric"], int(plan.data.test_mask.sum())) == ("rmse", 40)
    with pytest.raises(ValueError, match="regression needs numbers"):
        plans.your_graph(**files, label="club", metric="mae")
    with pytest.raises(ValueError, match=r"Set label to one of: .*club"):
        plans.your_graph(**files, metric="roc_auc")


def test_a_graph_without_features_is_compared_with_guessing(tmp_path):
    nx.write_gml(nx.karate_club_graph(), tmp_path / "karate.gml")
    plan = plans.your_graph(tmp_path / "karate.gml", label="club", seeds="0-2", overrides=ONE_MODEL + "15")
    table = fitting.against_rivals(plan.data, drfkit.search(plan.data, **plan.search))
    assert "no features" in table.attrs["advice"]
    assert "One answer for all: accuracy 0.500, roc_auc 0.500" in table.attrs["advice"]
    assert table["Test roc_auc"][0] == "0.500 ± 0.000"


def test_advice_on_a_rare_class_goes_by_roc_auc():
    rows = [(fitting.SEARCH, 0, 0.8, 0.77), (fitting.SEARCH, 1, 0.8, 0.78), ("MLP", 0, 0.8, 0.5), ("MLP", 1, 0.8, 0.52)]
    scores = pd.DataFrame(rows, columns=["model", "seed", "accuracy", "roc_auc"])
    assert fitting.advice(scores, "accuracy", plans.your_graph().data.schema).endswith("The edges add to the features.")


@pytest.mark.parametrize("label", ["oxygens", "wet", "wet,long"])
def test_molecules_meet_a_forest_that_learns(label, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting.forest, "TREES", 20)
    length, oxygens = np.divmod(np.arange(60), 3)
    table = pd.DataFrame({"oxygens": oxygens + 0.5, "wet": oxygens > 0, "long": length > 9})
    table["smiles"] = ["C" * (c + 1) + "O" * o for c, o in zip(length, oxygens, strict=True)]
    table.to_csv(tmp_path / "m.csv", index=False)
    plan = plans.your_graph(tmp_path / "m.csv", label=label, seeds=0, overrides=ONE_MODEL + "1")
    result = drfkit.search(plan.data, **plan.search)
    score = fitting.rival_scores(plan.data, result).set_index("model")[result.metric][fitting.FOREST]
    assert score < 0.3 if label == "oxygens" else score > 0.9


def test_predict_writes_what_the_search_predicted_and_never_over_an_input(files, tmp_path):
    report = written(plans.your_graph(**files))
    pd.read_csv(files["nodes"]).drop(columns="label").to_csv(files["nodes"], index=False)
    command = ["predict", *map(str, (report.folder / "model.pt", files["edges"], files["nodes"])), "--out"]
    assert "Wrote 120 predictions" in CliRunner().invoke(app, [*command, str(tmp_path / "new.csv")]).output
    expected = pd.read_csv(report.folder / "predictions.csv").drop(columns=["label", "part"])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new.csv"), expected, atol=1e-5)
    refused = CliRunner().invoke(app, [*command, str(files["nodes"])])
    assert (refused.exit_code, "one of the inputs" in refused.output) == (1, True)


def test_named_models_get_a_row_and_their_own_files(files):
    plan = plans.your_graph(**files, models="DRew_GCN, h2gcn", seeds=1, overrides="layers=2,epochs=2")
    result = drfkit.search(plan.data, **plan.search)
    others = [drfkit.train(plan.data, model, **plan.training(model)) for model in plan.models]
    assert (others[0].runs.layers[0], len(others[1].curve())) == (2, 2)
    assert others[0].predictions().part.equals(result.predictions().part)
    assert fitting.against_rivals(plan.data, result, others).Model.tolist()[-3:] == [*plan.models, fitting.SEARCH]
    (report := YourReport(plan)).keep(result, others)
    again = drfkit.MpnnDRF.load(report.folder / "model-drew_gcn.pt").predictions(plan.data)
    assert again.predicted.tolist() == pd.read_csv(report.folder / "predictions-drew_gcn.csv").predicted.tolist()
    with pytest.raises(ValueError, match="Did you mean 'drew_gcn'"):
        plans.your_graph(**files, models="dreww_gcn")
