"""An experiment from the public names: its runs, the reference profile, and its report."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import drfkit
from drfkit import plans
from drfkit.locations import REFERENCE
from drfkit.plans import Cell, Entry, choose, experiment, procedure
from drfkit.reporting import Report
from drfkit.reporting.leads import lead_table
from drfkit.reporting.report import DEMO_MARK
from drfkit.runs import RunsFailed
from drfkit.runs.procedure import PROCEDURES

from .test_cli import notebook_of

BUDGETS = {"demo": "No steps.", "quick": "One step.", "paper": "Two steps."}


@pytest.fixture(autouse=True)
def _registered_for_one_test():
    before = dict(plans.EXPERIMENTS), dict(PROCEDURES)
    yield
    for registry, entries in zip((plans.EXPERIMENTS, PROCEDURES), before, strict=True):
        registry.clear()
        registry.update(entries)


def toy_with(function, seeds=(0, 1)):
    carry_out = procedure("toy", revision=1)(function)

    @experiment("A toy", budgets=BUDGETS)
    def toy(request):
        asked = choose("model", request.models, "abc")
        for name in "abc":
            cell = Cell(carry_out, name, "ring-10", {"steps": list(BUDGETS).index(request.profile)})
            yield Entry(name.upper(), cell, request.seeds or seeds, selected=name in asked)

    return toy


@pytest.fixture
def toy():
    return toy_with(lambda run: {"scores": {"test": run.settings["steps"] + run.seed}})


@pytest.fixture
def reference(toy, tmp_path, monkeypatch):
    """In place of the project's records: A has a full run and three quick ones, B two quick ones, and C none."""
    folder = tmp_path / "reference"
    toy(out=folder, profile="paper", models="a", seeds=0).run()
    toy(out=folder, profile="quick", models="a", seeds="0-2").run()
    toy(out=folder, profile="quick", models="b").run()
    for name, module in list(sys.modules.items()):
        if name.startswith("drfkit.") and vars(module).get("REFERENCE") is REFERENCE:
            monkeypatch.setattr(module, "REFERENCE", folder)
    return folder


@pytest.fixture
def shown(monkeypatch):
    """The Markdown that a report displays."""
    texts = []
    display = lambda *parts, **_: texts.extend(part.data for part in parts if isinstance(part.data, str))  # noqa: E731
    monkeypatch.setattr("drfkit.reporting.report.display", display)
    monkeypatch.setattr("drfkit.reporting.report.write_scoreboard", lambda *_: None)
    return texts


def test_a_procedure_may_return_numpys_and_torchs_numbers(tmp_path):
    fields = {"scores": {"test": torch.tensor(0.5), "val": np.float32("nan")}, "sizes": np.arange(2), "k": np.int64(3)}
    toy_with(lambda run: fields)(out=tmp_path, models="a", seeds=0).run()
    record = json.loads(next(tmp_path.glob("runs/*/*/*.json")).read_text())
    assert [record[name] for name in fields] == [{"test": 0.5, "val": None}, [0, 1], 3]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda run: 0.8, r"must return a dict such as .*, not 0\.8\.$"),
        (lambda run: {"scores": {}, "seed": 1}, "cannot return 'seed', which every record has already.$"),
        (lambda run: np.stack([]), r"ValueError: need at least one array .*test_experiments\.py, line \d+\)$"),
    ],
)
def test_a_failed_run_names_the_rule_or_else_the_line_of_the_users_code(function, cause, tmp_path):
    with pytest.raises(RunsFailed, match=cause):
        toy_with(function)(out=tmp_path, models="a").run()


def test_an_interrupt_inside_a_compiled_kernel_stops_the_sweep(tmp_path):
    def stopped(run):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt, match="finished runs are kept"):
        toy_with(stopped)(out=tmp_path).run()


def test_a_plan_made_before_its_procedure_was_edited_is_refused(toy, tmp_path):
    plan = toy(out=tmp_path)
    procedure("toy", revision=2)(lambda run: {"scores": {"test": 0}})
    with pytest.raises(ValueError, match="Run the cell that makes the plan again"):
        plan.run()


def test_entries_that_share_a_cell_get_all_their_seeds(toy, tmp_path):
    cell = toy().entries[0].cell

    @experiment("Two views")
    def views(request):
        return [Entry("few", cell, [0]), Entry("many", cell, np.arange(3))]

    assert views(out=tmp_path).run() == (3, 0)


def test_mistakes_in_an_experiment_name_the_cause(toy):
    cell = toy().entries[0].cell

    def defined(name, *entries):
        grid = lambda request: entries  # noqa: E731
        grid.__name__ = name
        return experiment("Mine")(grid)()

    for mistake, cause in [
        (lambda: defined("lrgb"), "already an experiment named 'lrgb'"),
        (lambda: defined("mine", Entry("A", cell, [0]), Entry("A", cell, [1])), "a place of its own"),
        (lambda: defined("mine", Entry("A", Cell(cell.procedure, "a", "cora", {"k": {1}}), [0])), "settings must be"),
        (lambda: Cell(print, "a", "cora", {}), "decorated with @procedure"),
        (lambda: Cell(cell.procedure, "a", "core", {}), "Did you mean 'cora'"),
        (lambda: procedure(defined), "needs a name"),
        (lambda: experiment(defined), "needs a title"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mistake()


def test_the_reference_profile_shows_each_cell_at_its_best_budget(toy, reference, shown, tmp_path):
    report = Report(toy(profile="reference", out=tmp_path / "out"))
    table = report.compare(report.run())
    assert table.shown.to_numpy().tolist() == [["A", "2.00 (1)"], ["B", "1.50 ± 0.71 (2)†"]]
    assert table.notes == ["† Not the published recipe. One step.", "Not run: C."]
    assert "- 1 at `paper`. Two steps.\n- 1 at `quick`. One step." in shown[-1]
    assert not (tmp_path / "out/runs").exists()


def test_the_projects_reference_needs_no_data_and_trains_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    plan = plans.node_classification(profile="reference", out=tmp_path)
    assert (plan.run(), list(tmp_path.iterdir())) == ((0, 0), [])
    texas = plan.runs().query("dataset == 'texas' and model == 'GCN' and protocol == 'sound'")
    assert texas.score.between(0.3, 0.9).sum() == texas.seed.nunique() >= 3


@pytest.mark.parametrize(
    "asked", [{"models": "gcn"}, {"datasets": "texas"}, {"seeds": 0}, {"overrides": "lr=1"}, {"force": True}], ids=str
)
def test_the_reference_profile_refuses_what_only_training_could_honour(asked):
    with pytest.raises(ValueError, match=f"takes no {next(iter(asked))}. Set profile to one of: demo, quick, paper"):
        plans.node_classification(profile="reference", **asked)


def test_the_reference_folder_is_the_same_however_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    monkeypatch.chdir(REFERENCE.parent)
    assert plans.qm9(profile="reference", out="reference").folder == Path("reference/qm9")
    assert "no data" not in set(plans.qm9.evidence(Path("reference")).note)


def test_a_users_table_shows_what_ran_first_and_marked_and_names_the_rest(toy, reference, shown, tmp_path):
    report = Report(toy(profile="paper", models="b", out=tmp_path / "out"))
    published = pd.DataFrame({"model": ["A", "B"], "dataset": "ring-10", "published": 9.0, "published_std": 1.0})
    report.table("scores", "Scores", "A caption.", report.compare(report.run(), published=published))
    assert shown[-1].split("\n\n")[1].splitlines()[2:] == [
        "| B | this run | **2.50 ± 0.71 (2)** |",
        "| B | drfkit | 1.50 ± 0.71 (2)† |",
        "| B | published | 9.00 ± 1.00 |",
    ]
    assert shown[-1].endswith("Not run: A, C.")


@pytest.mark.parametrize("profile", ["demo", "quick"])
def test_a_report_shows_its_budget_and_captions_and_marks_a_demo_everywhere(profile, toy, shown, tmp_path):
    report, figure, demo = Report(toy(profile=profile, out=tmp_path)), Figure(figsize=(1, 1)), profile == "demo"
    published = pd.DataFrame({"model": ["A"], "dataset": "ring-10", "published": 9.0, "published_std": 1.0})
    report.table("scores", "Scores", "Of the table.", report.compare(report.run(), published=published))
    report.figure("lines", "Lines", "Of the figure.", figure)
    report.save()
    page = (report.folder / "README.md").read_text(encoding="utf-8")
    for text in ("\n".join(shown), page):
        assert BUDGETS[profile] in text
        assert ("This is a demo" in text, "| published |" in text) == (demo, not demo)
        for caption in ("Of the table.", "Of the figure."):
            assert (caption in text, f"*{DEMO_MARK}.* {caption}" in text) == (True, demo)
    assert [text.get_text() for text in figure.texts] == [DEMO_MARK] * demo
    assert (DEMO_MARK in (report.folder / "scores.tex").read_text(encoding="utf-8")) == demo
    assert ("profile" in pd.read_csv(report.folder / "scores.csv")) == demo


def test_a_part_replaces_its_namesake_in_its_place(toy, shown, tmp_path):
    report = Report(toy(out=tmp_path))
    for version in ("first", "second"):
        report.run()
        report.table("scores", "Scores", f"The {version} table.", pd.DataFrame({"version": [version]}))
        report.figure("scores", "Lines", f"The {version} figure.", Figure(figsize=(1, 1)))
        report.text("remark", f"The {version} remark.")
    report.table("scores", "Scores", "The third table.", pd.DataFrame({"version": ["third"]}))
    report.save()
    page = (report.folder / "README.md").read_text(encoding="utf-8")
    assert ("first" in page, page.count("Profile `demo`"), page.count("## Scores")) == (False, 1, 1)
    assert page.index("third table") < page.index("second figure") < page.index("second remark")


def test_a_table_of_leads_is_empty_if_none_of_its_models_ran(toy, tmp_path):
    (plan := toy(out=tmp_path, models="a")).run()
    assert lead_table(plan.evidence(), [], ["A"]).shown.empty


MODULE = """
from ..reporting import judging
from ..runs import Cell, Entry, experiment, procedure


@procedure("guess", revision=1)
def guess(run):
    return {"scores": {"test": (run.data.tensors["y"] == run.seed).float().mean()}}


def numbers(runs):
    return judging.judged(guessing.published, runs, scale=100)


def claims(runs):
    parts = judging.score_parts(numbers(runs), lambda row: f"{row.ours:.0f}%")
    return [judging.claim("A guess is right one time in five", parts, 1).headline("a fifth", "20%")]


@experiment("Guessing", paper="Folklore", claims=claims, numbers=numbers)
def guessing(request):
    yield Entry("Guess", Cell(guess, "guess", "ring-10", {"profile": request.profile}), request.seeds or range(3))
"""
PUBLISHED = "table,dataset,model,metric,published,published_std\n1,ring-10,Guess,accuracy,20.0,0.5\n"
CODE = """
from drfkit import plans
from drfkit.reporting import Report

report = Report(plans.guessing(**plans.parameters(globals())))
report.table("table1", "Table 1", "In %.", report.compare(report.run(), scale=100, published=plans.guessing.published))
report.verdicts()
report.save()
"""
SESSION = """
from drfkit import cli, plans
plans.guessing(profile="paper", seeds=0).run()
cli.app(["run", "guessing", "--profile", "paper"])
"""


def test_an_experiment_is_added_from_one_module_and_one_notebook(tmp_path):
    package = Path(shutil.copytree(Path(drfkit.__file__).parent, tmp_path / "drfkit", ignore=lambda *_: ["reports"]))
    (package / "plans/guessing.py").write_text(MODULE)
    (package / "plans/guessing.csv").write_text(PUBLISHED)
    (package / "notebooks").mkdir(exist_ok=True)
    notebook_of(package / "notebooks/guessing.ipynb", "profile = 'reference'\nout = 'reports'", CODE)

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", SESSION], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Trained 2 runs and reused 1." in done.stdout
    out = tmp_path / "reports"
    assert "**Holds.** A guess is right" in str(nbformat.read(out / "paper/guessing/guessing.ipynb", 4).cells[-1])
    headline = (
        "| Folklore | [A guess is right one time in five](paper/guessing/README.md) | **holds** | a fifth | 20% |"
    )
    assert headline in (out / "README.md").read_text(encoding="utf-8")
    row = pd.read_csv(out / "scoreboard.csv").set_index("notebook").loc["guessing"]
    assert row[["published", "ours", "runs", "verdict"]].tolist() == [20, 20, 3, "reproduced"]
