"""From made-up records to the scoreboard's verdicts, the claims' evidence, and the tables of times."""

import pandas as pd
import pytest

from drfkit import plans
from drfkit.plans import drew_depth, graph_classification, lrgb, node_classification, qm9, zinc_mixing
from drfkit.reporting import Report, learning_curves
from drfkit.reporting.scoreboard import write_scoreboard
from drfkit.runs.records import write_record


@pytest.fixture(autouse=True)
def _no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))


def record(out, plan, scores, **fields):
    """Give each run of the plan these scores, or those that a function makes of its cell and seed."""
    for job in plan.jobs:
        for seed in job.seeds:
            result = {"scores": scores(job.cell, seed) if callable(scores) else scores, "seconds": 1} | fields
            write_record(out, job.cell, seed, "made-up", result)


def claims(experiment, out):
    return experiment.claims(experiment.evidence(out))


def claim(experiment, out, words):
    """Its verdict and its evidence."""
    (named,) = (each for each in claims(experiment, out) if words in each.statement)
    return named.verdict, " ".join(named.evidence)


def numbers(experiment, out):
    return experiment.numbers(experiment.evidence(out))


def test_a_score_is_judged_at_the_published_recipe_however_few_its_seeds(tmp_path):
    def row_after(score, model="mpnndrf_paper", title="MpnnDRF", **parameters):
        plan = plans.node_classification(datasets="texas", models=model, tables="released", **parameters)
        record(tmp_path, plan, {"peak_test": score})
        rows = numbers(node_classification, tmp_path).query("dataset == 'texas' and table == '4'")
        rows = rows.set_index("model")
        assert rows.verdict["GAT"] == "no data"
        return tuple(rows.loc[title, ["ours", "runs", "budget", "verdict"]])

    assert row_after(0.5, profile="paper", overrides="lr=0.1")[3] == "no data"
    assert row_after(0.95, profile="quick") == (95, 3, "quick", "reduced budget")
    assert row_after(0.8, profile="paper", seeds="0") == (80, 1, "paper", "worse")
    assert row_after(0.945, profile="paper")[3] == "reproduced"
    assert row_after(0.99, profile="paper")[3] == "better"
    assert row_after(0.99, "gcn", "GCN", profile="quick", seeds="0-2") == (99, 3, "paper", "better")


def test_a_lead_is_judged_under_the_sound_protocol_at_one_full_budget(tmp_path):
    def claim_after(search, **parameters):
        plan = plans.node_classification(datasets="texas", models="mlp,gcn,mpnndrf_paper", seeds="0-2", **parameters)
        score = lambda cell, seed: search + seed / 100 if cell.method == "mpnndrf" else 0.8  # noqa: E731
        record(tmp_path, plan, lambda *run: dict.fromkeys(("test", "peak_test"), score(*run)))
        return claim(node_classification, tmp_path, "better of MLP and GCN")

    verdict, evidence = claim_after(0.5, profile="paper", tables="released")
    assert (verdict, "ahead in 0 and behind in 1" in evidence) == ("open", True)
    assert claim_after(0.5, profile="quick", tables="sound")[0] == "open"
    verdict, evidence = claim_after(0.9, profile="paper", tables="sound")
    assert (verdict, evidence[:22], "7 of 8" in evidence) == ("open", "For: Texas +11.0 ± 2.5", True)
    verdict, evidence = claim_after(0.6, profile="paper", tables="sound")
    assert (verdict, evidence[:20]) == ("fails", "Against: Texas -19.0")


@pytest.mark.parametrize(("best_epoch", "verdict"), [(60, "worse"), (61, "reduced budget")])
def test_table_5s_quick_runs_count_if_they_stopped_by_their_patience(best_epoch, verdict, tmp_path):
    for seeds, epochs in (("0-8", {"best_epoch": 5, "epochs_run": 25}), ("9", {"best_epoch": best_epoch})):
        plan = plans.graph_classification(profile="quick", datasets="cox2,molhiv", models="mpnndrf_paper", seeds=seeds)
        record(tmp_path, plan, {"test": 0.3}, **{"epochs_run": 80} | epochs)
    rows = numbers(graph_classification, tmp_path).query("runs > 0").set_index("table")
    assert rows.verdict.to_dict() == {"5": verdict, "12": "reduced budget"}


def peptides(out, model, ap, profile="paper"):
    record(out, plans.lrgb(profile=profile, datasets="peptides-func", models=model, seeds=0), {"ap": ap})


def test_a_published_score_is_judged_against_the_released_row(tmp_path):
    def row():
        return numbers(lrgb, tmp_path).set_index(["model", "dataset"]).loc["DRew-GCN+LapPE", "peptides-func"]

    peptides(tmp_path, "drew_gcn_lappe", 0.5)
    assert row()[["verdict", "paper_version", "paper_version_budget"]].tolist() == ["no data", 0.5, "full"]
    verdict, evidence = claim(lrgb, tmp_path, "reaches")
    assert (verdict, "not as released: Peptides-func, DRew-GCN+LapPE 0.5000" in evidence) == ("open", True)

    peptides(tmp_path, "drew_gcn_lappe_released", 0.712)
    assert row()[["verdict", "ours", "paper_version"]].tolist() == ["reproduced", 0.712, 0.5]
    plan = lrgb(profile="paper", out=tmp_path)
    table = Report(plan).compare(plan.runs(), decimals=4, published=lrgb.published).shown
    scores = table.set_index(["Model", "Source"])["Peptides-func"]
    assert ("DRew-GCN+LapPE", "published") not in scores
    assert scores["DRew-GCN+LapPE (released)"][["this run", "published"]].tolist() == ["0.7120 (1)", "0.7150 ± 0.0044"]

    peptides(tmp_path, "drew_gcn_lappe_released", 0.6)
    assert (row().verdict, claim(lrgb, tmp_path, "reaches")[0]) == ("worse", "fails")


def test_the_released_rows_differ_from_the_papers_only_as_the_program_does():
    def differences(notebook):
        cells = {entry.model: entry.cell.settings for entry in plans.EXPERIMENTS[notebook](profile="paper").entries}
        return {
            title: dict(cells[f"{title} (released)"].items() - settings.items())
            for title, settings in cells.items()
            if f"{title} (released)" in cells
        }

    rewired = [f"{model}+LapPE" for model in ("DIGL", "DRew-GCN", "DRew-GIN", "DRew-GatedGCN")]
    assert differences("lrgb") == {title: {"pe_graph": "rewired"} for title in rewired}
    untyped = {"bond_types": False}
    assert differences("qm9") == {"SPN": untyped, "DRew-GIN": untyped | {"nu": "wrapped"}, "ν1DRew-GIN": untyped}
    for plan in (plans.lrgb, plans.qm9):
        assert not [
            job for profile in ("demo", "quick") for job in plan(profile=profile).jobs if "released" in job.label
        ]


def test_a_contest_keeps_to_one_budget_and_waits_for_the_models_that_could_turn_it(tmp_path):
    peptides(tmp_path, "drew_gcn_lappe_released", 0.7)
    peptides(tmp_path, "gcn", 0.3, profile="quick")
    assert "0.7000 and GCN 0.5930 as published" in claim(lrgb, tmp_path, "improves")[1]
    peptides(tmp_path, "gcn", 0.6)
    assert claim(lrgb, tmp_path, "improves")[1].startswith("For: Peptides-func, DRew-GCN+LapPE 0.7000 and GCN 0.6000.")
    peptides(tmp_path, "gcn", 0.8)
    verdict, evidence = claim(lrgb, tmp_path, "improves")
    assert (verdict, "but DRew-GCN not run" in evidence) == ("open", True)
    peptides(tmp_path, "drew_gcn", 0.69)
    assert claim(lrgb, tmp_path, "improves")[0] == "fails"


@pytest.mark.parametrize(("error", "verdict"), [(0.1, "holds"), (50, "fails")])
def test_qm9s_claims_follow_the_released_rows(error, verdict, tmp_path):
    def scores(cell, seed):
        released = not cell.settings["bond_types"]
        return {cell.settings["target"]: 10 if cell.method != "drew_gin" else error if released else 5 / error}

    record(tmp_path, plans.qm9(profile="paper", seeds=0), scores, training_graphs=110_462)
    assert [each.verdict for each in claims(qm9, tmp_path)] == [verdict, verdict]


def zinc(out, error, profile="paper"):
    """One seed at every other percentile."""
    for job in plans.zinc_mixing(profile=profile, tables="quantile", seeds=0).jobs:
        if (percentile := round(100 * job.cell.settings["quantile"])) % 20 == 0:
            curve = {"epoch": [1, 100], "val": [0.1, error(percentile)]}
            result = {"scores": {"relative_mae": error(percentile)}, "seconds": 1, "curve": curve}
            write_record(out, job.cell, 0, "made-up", result)


@pytest.mark.parametrize(
    ("error", "profile", "rises", "drew_is_flat"),
    [
        (lambda percentile: 0.01 + percentile / 1e4, "paper", "holds", "fails"),
        (lambda percentile: 0.01 + percentile / 1e5, "paper", "holds", "holds"),
        (lambda percentile: 0.02 - percentile / 1e4, "paper", "fails", "holds"),
        ({0: 0.01, 20: 0.06, 40: 0.05, 60: 0.04, 80: 0.03, 100: 0.02}.get, "paper", "open", "open"),
        (lambda percentile: 0.01 + percentile / 1e4, "quick", "open", "open"),
    ],
)
def test_a_trend_on_zinc_is_judged_on_all_the_full_runs(error, profile, rises, drew_is_flat, tmp_path):
    zinc(tmp_path, error, profile)
    verdicts = {each.statement: each.verdict for each in claims(zinc_mixing, tmp_path)}
    assert verdicts["Error rises with the pair's commute time"] == rises
    assert verdicts["DRew's error rises by under a quarter with commute time (our question)"] == drew_is_flat
    assert verdicts["Error falls with depth"] == "open"


@pytest.mark.parametrize(("power", "verdict"), [(1, "holds"), (-1, "fails")])
def test_zincs_errors_are_inconclusive_and_their_order_is_judged(power, verdict, tmp_path):
    theirs = zinc_mixing.published.set_index(["model", "target"]).published
    plan = zinc_mixing(profile="paper", tables="mixing", models="gcn,gin,sage,gatedgcn")
    titles = {entry.cell.key: entry.model for entry in plan.entries}

    def scores(cell, seed):
        return {"relative_mae": theirs[titles[cell.key], cell.settings["function"]] ** power}

    record(tmp_path, plan, scores)
    assert set(numbers(zinc_mixing, tmp_path).verdict) == {"inconclusive"}
    assert claim(zinc_mixing, tmp_path, "order")[0] == verdict


def test_learning_curves_are_those_of_the_places_that_ran(tmp_path):
    zinc(tmp_path, lambda percentile: 0.01 + percentile / 1e4)
    curves = learning_curves(zinc_mixing(profile="paper", out=tmp_path).runs().query("table == 'quantile'"))
    ends = curves.query("model == 'GIN' and epoch == 100").set_index("percentile").val.to_dict()
    assert ends == pytest.approx({percentile: 0.01 + percentile / 1e4 for percentile in range(0, 101, 20)})


def test_a_table_of_times_holds_one_kind_of_hardware(tmp_path):
    def timed(models, seconds, seeds="0", resumed=False, **hardware):
        plan = plans.node_classification(profile="paper", datasets="texas", tables="6", models=models, seeds=seeds)
        processor_time = {"core_seconds": seconds} if hardware and not resumed else {}
        fields = {"seconds": seconds, "device": "cpu", "threads": 1} | processor_time | hardware
        record(tmp_path, plan, {"peak_test": 0.5}, **fields)

    def table():
        plan = node_classification(profile="paper", out=tmp_path)
        runs = plan.runs().query("protocol == 'released' and dataset == 'texas' and note == ''")
        times = Report(plan).compare_times(runs)
        return times.shown.set_index("Model").get("Texas", pd.Series()).to_dict(), times.notes

    timed("sgc,chebnet,gprgnn,mpnndrf_paper", 99, seeds="5")
    assert table() == ({}, ["Not timed."])
    assert claim(node_classification, tmp_path, "Table 6")[1].startswith("Not timed")

    timed("gprgnn", 2, cpu="Fast")
    timed("mpnndrf_paper", 6, cpu="Fast")
    timed("gprgnn", 50, seeds="1", cpu="Fast", threads=2)
    timed("gprgnn", 70, seeds="2", cpu="Fast", device="A GPU")
    timed("gprgnn", 90, seeds="3", resumed=True, cpu="Fast")
    timed("sgc", 30, cpu="Slow")
    cells, notes = table()
    assert cells == {"GPRGNN": "2.0 (1)", "MpnnDRF": "6.0 (1)"}
    assert notes == ["Ours were timed on Fast, 1 thread.", "Not timed: SGC, ChebNet."]
    assert claim(node_classification, tmp_path, "Table 6")[1].startswith("On Fast, 1 thread, its time is 3.0 times")
    rows = numbers(node_classification, tmp_path).query("table == '6' and dataset == 'texas'").set_index("model")
    assert rows.ours.dropna().to_dict() == {"GPRGNN": 2, "MpnnDRF": 6}
    assert (rows.verdict["GPRGNN"], rows.protocol["SGC"]) == ("inconclusive", "not timed")


@pytest.mark.parametrize(
    ("static_seconds", "static_cpu", "verdict"), [(2, "One", "holds"), (0.5, "One", "fails"), (2, "Another", "open")]
)
def test_costs_compare_only_on_one_kind_of_hardware(static_seconds, static_cpu, verdict, tmp_path):
    for job in plans.drew_depth(profile="paper", tables="cost").jobs:
        seconds, megabytes, cpu = (static_seconds, 200, static_cpu) if job.cell.settings["static"] else (1, 100, "One")
        result = {"scores": {"step_seconds": seconds, "megabytes": megabytes}, "seconds": 1, "cpu": cpu, "threads": 1}
        write_record(tmp_path, job.cell, 0, "made-up", result | {"core_seconds": 1})
    assert claim(drew_depth, tmp_path, "costs less")[0] == verdict


def test_the_scoreboard_is_a_screen_of_headlines_then_every_claim_then_every_number(tmp_path):
    peptides(tmp_path, "drew_gcn_lappe_released", 0.6)
    write_scoreboard(tmp_path, tmp_path, [tmp_path / "paper/lrgb", tmp_path / "quick/lrgb", tmp_path / "demo/qm9"])
    front, every = ((tmp_path / name).read_text(encoding="utf-8") for name in ("README.md", "claims.md"))
    assert len(front.splitlines()) < 40
    assert "Benchmark](paper/lrgb/README.md) | **fails** | 0.600 | 0.715 AP on Peptides-func |" in front
    assert "| DRew reaches its errors on QM9 | **open** | not run |" in front  # a demo is no evidence to link to
    assert f"All {every.count(chr(10) + '- **')} claims" in front
    assert "Against: Peptides-func, DRew-GCN+LapPE as released 0.6000 against 0.7150" in every
    assert "## The rule" in every
    rows = pd.read_csv(tmp_path / "scoreboard.csv")
    assert f"each of {len(rows)} published numbers" in front
    ran = rows.query("runs > 0")[["notebook", "model", "published", "ours", "profile", "verdict"]]
    assert ran.to_numpy().tolist() == [["lrgb", "DRew-GCN+LapPE", 0.715, 0.6, "paper", "worse"]]
