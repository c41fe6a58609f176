"""Rows on rewirings, added nodes, what a registered layer may ask for, and docs/extending.md."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch_geometric.nn import GAT, GCNConv
from typer.testing import CliRunner

import drfkit
from drfkit import plans, tasks
from drfkit.baselines.classifiers import CLASSIFIERS, Census, Classifier, Shape
from drfkit.baselines.rewired import rewired_set, rewired_task
from drfkit.cli import app
from drfkit.datasets.prepare import prepare
from drfkit.mpnndrf.neighbours import REMEDIES
from drfkit.plans.shared.rows import RowName
from drfkit.plans.shared.setups import SETUPS
from drfkit.training.task import NodeTask

ROOT = Path(__file__).parents[1]
EXAMPLE, RELEASED = ROOT / "examples" / "plugin.py", ROOT / "tests" / "released" / "plugin.py"
PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
IN_EVERY_TABLE, WITH_JOBS, BY_PAPERMILL = map(
    shlex.split, re.search(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)[1].splitlines()
)
TABLES = ["zinc_mixing", "drew_depth", "lrgb", "node_classification", "graph_classification"]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """What the page's commands need of the repository."""
    for file in ("examples/plugin.py", "notebooks/remedies.ipynb"):
        (tmp_path / file).parent.mkdir()
        shutil.copy(ROOT / file, tmp_path / file)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def ran(plan):
    plan.run()
    return plan.runs().query("note == ''")


def trainer(dataset, method="gcn", **changes):
    (job,) = plans.lrgb(datasets=dataset, models=method, overrides=changes).jobs
    cell = job.cell
    return SETUPS["lrgb"].trainer(cell.method, cell.settings, drfkit.load(dataset), 0, torch.device("cpu"))


def register_apart():
    """Three more nodes that no input node can hear."""

    @drfkit.register_rewiring("apart", adds_nodes=True)
    def apart(graph):
        return torch.cat([graph.edge_index, graph.num_nodes + torch.tensor([[0, 1], [1, 2]])], dim=1)


def test_the_page_shows_the_example_whose_rows_are_there_by_default():
    assert EXAMPLE.read_text().endswith(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    for notebook in TABLES:
        selected = {entry.model for entry in plans.EXPERIMENTS[notebook](plugins=EXAMPLE).entries if entry.selected}
        added = {model for model in selected if re.search("my_|fosr|virtual|resist", model)}
        assert added == {"my_layer", "GCN+my_rewiring"}


def test_the_pages_first_command_gives_rows_in_every_table(clone, monkeypatch):
    """Each plan is run here, in place of its notebook."""
    rows, prepare_tasks = {}, tasks.prepare

    def run_plans(*arguments):
        for task in prepare_tasks(*arguments):
            rows[task.notebook.stem] = ran(task.plan).query("score.notna()")
        return []

    monkeypatch.setattr(tasks, "prepare", run_plans)
    done = CliRunner().invoke(app, IN_EVERY_TABLE[1:])
    assert (done.exit_code, list(rows)) == (0, TABLES), done.output
    assert all({"my_layer", "GCN+my_rewiring"} <= set(runs.model) for runs in rows.values())


def test_the_pages_other_commands_report_its_rows_from_two_processes_and_from_papermill(clone):
    done = CliRunner().invoke(app, WITH_JOBS[1:])
    assert done.exit_code == 0, done.output
    ring = pd.read_csv(clone / "reports/demo/drew_depth/ring.csv").dropna(subset="mean")
    assert set(ring.model) == {"GCN", "GCN+fosr", "my_layer+my_rewiring"}
    subprocess.run([sys.executable, "-m", *BY_PAPERMILL], check=True)
    table = pd.read_csv(clone / "reports/demo/remedies/remedies.csv", index_col=["Task", "Quantity"])
    assert table["GCN+my_rewiring"]["Ring", "Cost: edges added to a graph"] == "5"


def test_the_example_gives_rows_on_qm9_and_in_figure_3(tmp_path):
    part = {"plugins": EXAMPLE, "models": "my_layer", "out": tmp_path, "overrides": "epochs=1"}
    assert len(ran(plans.qm9(targets="mu", **part))) == 1
    assert ran(plans.smoothing_squashing(datasets="demo_homophilic", **part)).layers.tolist() == [2, 4]


@pytest.mark.parametrize("dataset", ["demo_multilabel", "demo_nodes", "demo_links"])
def test_added_nodes_are_in_no_readout_loss_or_score(dataset):
    register_apart()
    plain, rewired = trainer(dataset, "gine", pe="lappe"), trainer(dataset, "gine+apart", pe="lappe")
    assert len(rewired.graphs.tensors["x"]) == len(plain.graphs.tensors["x"]) + 3 * len(plain.graphs)
    plain.model = rewired.model  # whose tables may have a category more
    assert rewired.evaluate("val") == pytest.approx(plain.evaluate("val"), rel=1e-4)
    assert SETUPS["lrgb"].further_scores(rewired) == pytest.approx(SETUPS["lrgb"].further_scores(plain), rel=1e-4)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_takes_added_nodes(name):
    register_apart()
    given = drfkit.load("demo_featureless")
    given = prepare(given.with_tensors("", part=torch.zeros(len(given))), pe="lappe_transformer")
    plain, rewired = rewired_set(given, "first_order"), rewired_set(given, "apart")
    model = Classifier(name, Shape(2, 32, 0), np.float32([[0, 0], [1, 1]]), Census.of(rewired)).eval()
    scores = model(drfkit.HopShells(2)(rewired.batch([0, 1, 2])))
    assert scores.shape == (3, 2)
    assert scores.isfinite().all()
    if name not in ("asap", "sagpool", "unet", "diffpool", "san"):  # there, nodes compete or meet without an edge
        torch.testing.assert_close(scores, model(drfkit.HopShells(2)(plain.batch([0, 1, 2]))))


def test_features_follow_their_nodes_and_edges(monkeypatch):
    monkeypatch.setattr("drfkit.baselines.rewired.GRAPHS_AT_ONCE", 7)
    given = drfkit.load("demo_regression")
    rewired = rewired_set(given, "virtual_node")
    new_atom, new_bond = (given.tensors[field].amax(0) + 1 for field in ("x", "edge_attr"))

    def bonds(graph):
        return dict(zip(map(tuple, graph.edge_index.T.tolist()), graph.edge_attr.tolist(), strict=True))

    for before, after in zip(given, rewired, strict=True):
        n = before.num_nodes
        assert after.x.tolist() == [*before.x.tolist(), new_atom.tolist()]
        spokes = {pair: new_bond.tolist() for node in range(n) for pair in ((node, n), (n, node))}
        assert bonds(after) == bonds(before) | spokes


def test_one_graph_keeps_its_split_and_an_added_node_is_in_no_part():
    task = NodeTask(drfkit.load("demo_homophilic"), "stratified", 0, "cpu")
    rewired = rewired_task(task, "virtual_node")
    assert rewired.parts[0].tolist() == [*task.parts[0], -1]
    assert (rewired.y[-1], rewired.x[-1].abs().sum()) == (-1, 0)
    assert rewired.edge_index.size(1) == task.edge_index.size(1) + 2 * len(task.x)


def test_the_marked_pairs_are_those_of_the_input_graph():
    plain, rewired = (
        SETUPS["zinc"].trainer("gcn", job.cell.settings, drfkit.load("demo_regression"), 0, torch.device("cpu")).graphs
        for job in plans.zinc_mixing(models="gcn,gcn+virtual_node", tables="quantile").jobs[2:]
    )
    assert torch.equal(plain.tensors["y"], rewired.tensors["y"])
    for before, after in zip(plain, rewired, strict=True):
        assert after.x.tolist() == [*before.x.tolist(), [0]]


@pytest.mark.parametrize(
    ("notebook", "dataset", "has_edges"),
    [("lrgb", "demo_regression", True), ("node_classification", "demo_homophilic", False), ("qm9", "demo_qm9", True)],
)
def test_a_layer_gets_what_it_asks_for(notebook, dataset, has_edges, tmp_path):
    @drfkit.register_model("asks", lr=(0.01,))
    class Asks(nn.Linear):
        hops = 2

        def forward(self, x, edge_index, edge_attr, batch, shells):
            near, far = ({*map(tuple, edges.T.tolist())} for edges in shells)
            assert near == {(u, v) for u, v in edge_index.T.tolist() if u != v}
            assert far
            assert near.isdisjoint(far)
            assert (batch[shells[1][0]] == batch[shells[1][1]]).all()
            assert edge_attr.shape == (edge_index.size(1), x.size(1)) if has_edges else edge_attr is None
            return super().forward(x)

    part = {"out": tmp_path, "models": "asks", "datasets": dataset, "seeds": "0", "overrides": "epochs=1"}
    assert len(ran(plans.EXPERIMENTS[notebook](**part)))


def test_the_width_is_matched_to_the_budget_unless_it_is_given():
    drfkit.register_model("heads")(lambda features, classes, hidden, layers: GAT(-1, hidden, layers, classes, heads=8))
    part = {"profile": "paper", "models": "heads", "datasets": "peptides-func", "seeds": "0"}
    (matched,), (fixed,) = plans.lrgb(**part).jobs, plans.lrgb(**part, overrides="hidden=16").jobs
    sizes = []
    for job in (matched, fixed):
        model = SETUPS["lrgb"].trainer("heads", job.cell.settings, drfkit.load("demo_multilabel"), 0, "cpu").model
        sizes.append((model.head.layers[-1].in_features, sum(weight.numel() for weight in model.parameters())))
    assert sizes[0][1] == pytest.approx(500_000, rel=0.05)
    assert sizes[1][0] == 16


def test_a_model_of_fixed_depth_says_so_and_trains_once():
    drfkit.register_model("one")(lambda features, classes: GCNConv(features, classes))
    plan = plans.zinc_mixing(models="one", tables="depth")
    assert [entry.model for entry in plan.entries if entry.selected] == ["one (fixed depth)"] * 2
    assert len(plan.jobs) == 1


def test_an_edit_makes_the_rows_of_its_rewiring_stale(tmp_path):
    plugin = Path(shutil.copy(EXAMPLE, tmp_path))
    part = {"out": tmp_path, "plugins": plugin, "models": "gcn+my_rewiring,gcn+virtual_node", "tables": "ring"}
    assert plans.drew_depth(**part).run() == (2, 0)
    plugin.write_text(plugin.read_text().replace("num_nodes, 2", "num_nodes, 3"))
    plan = plans.drew_depth(**part)
    assert len(drfkit.load_runs(tmp_path)) == 1
    assert plan.run() == (1, 1)


def test_the_remedies_are_in_no_default_and_no_rewired_row_is_evidence():
    assert set(REMEDIES).isdisjoint(drfkit.Space().neighbours)
    for notebook in TABLES:
        plans.EXPERIMENTS[notebook].entries.cache_clear()
        plans.EXPERIMENTS[notebook](plugins=EXAMPLE, models="gcn+fosr")
        assert not any("rewiring" in entry.cell.settings for entry in plans.EXPERIMENTS[notebook].entries("quick"))


def test_a_users_rewiring_may_have_a_remedys_name_or_a_plus():
    for name in ("FoSR", "a+b"):
        drfkit.register_rewiring(name)(lambda graph: graph.edge_index)
    assert RowName.parse("GCN+a+b", ["gcn"]) == ("gcn", "a+b")
    assert RowName.parse("x+y+fosr", ["x", "x+y"]) == ("x+y", "FoSR")
    (job,) = plans.drew_depth(models="gcn+fosr", tables="ring").jobs
    assert isinstance(job.cell.revisions["rewiring FoSR"], str)


def test_the_diagnosis_passes_over_a_rewiring_that_adds_nodes():
    plans.your_graph(plugins=EXAMPLE)
    rewirings = drfkit.diagnose(drfkit.datasets.generate(30, 0.8), depths=(1,), epochs=1).homophily.to_string()
    assert "first_order" in rewirings
    assert not any(name in rewirings for name in ("my_rewiring", *REMEDIES))


def test_a_released_plugin_gains_rows():
    for notebook, row in {
        "ablations": "MpnnDRF on full_two_hop",
        "smoothing_squashing": "GCN+full_two_hop",
        "node_classification": "drfkit's default search on full_two_hop",
        "zinc_mixing": "my_sage",
        "remedies": "GCN+full_two_hop",
    }.items():
        assert row in {entry.model for entry in plans.EXPERIMENTS[notebook](plugins=RELEASED).entries if entry.selected}


@pytest.mark.parametrize(
    ("notebook", "parameters", "message"),
    [
        ("zinc_mixing", {"models": "gcn+fsor"}, "Unknown rewiring 'fsor'. Did you mean 'fosr'"),
        ("lrgb", {"models": "gnc+fosr"}, "Unknown model 'gnc'"),
        ("node_classification", {"models": "mpnndrf+virtual_node"}, r"adds nodes.*gcn\+virtual_node"),
        ("graph_classification", {"models": "majority+fosr"}, "takes no rewiring"),
        ("ablations", {"plugins": EXAMPLE}, "would change nothing"),
    ],
)
def test_a_row_or_plugin_without_meaning_is_refused(notebook, parameters, message):
    with pytest.raises(ValueError, match=message):
        plans.EXPERIMENTS[notebook](**parameters)


def test_a_rewiring_must_say_that_it_adds_nodes():
    drfkit.register_rewiring("silent")(lambda graph: graph.edge_index + 1)
    with pytest.raises(ValueError, match="adds_nodes=True"):
        rewired_set(drfkit.load("ring-10"), "silent")
