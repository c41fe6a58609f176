"""The theory's predictions for the remedies, beside training."""

import math

import pytest

import drfkit
from drfkit import plans
from drfkit.datasets.zinc import additive_error
from drfkit.plans.remedies import PREDICTED, beside_theory, first_epoch_under
from drfkit.runs.records import write_record

ORDER = ["GCN+virtual_node", "GCN+resistance", "GCN+fosr", "GCN"]


def test_the_predictions_on_a_ring_are_those_worked_by_hand(tmp_path):
    plan = plans.remedies(out=tmp_path, tables="ring", models="gcn,gcn+virtual_node,drew_gcn", overrides="epochs=1")
    plan.run()
    rows = beside_theory(plan.runs()).set_index("model")
    assert rows.commute_before.tolist() == pytest.approx([50] * 3)  # 2 |E| R, with two paths of 5 in parallel
    assert rows.edges_added.to_dict() == {"GCN": 0, "GCN+virtual_node": 10, "DRew-GCN": 35}
    assert rows.commute["DRew-GCN"] == pytest.approx(18)  # 2 (n − 1) on a complete graph
    assert rows.commute["GCN+virtual_node"] == pytest.approx(40 * 0.88)  # R = 0.4 Σ_odd k 1 / (3 − 2 cos(πk/5))
    assert rows.osq["GCN"] == rows.osq_before["GCN"] > rows.osq["GCN+virtual_node"]


def test_the_marked_pair_of_the_prediction_is_the_one_that_is_trained_on(tmp_path):
    @drfkit.register_rewiring("marks")
    def marks(graph):
        return graph.x[:, 0].nonzero()

    plan = plans.remedies(out=tmp_path, tables="zinc", models="gcn+marks")
    plan.run()
    assert beside_theory(plan.runs()).commute.tolist() == pytest.approx([2])  # along the only edge and back


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_the_input_graph_and_drew_share_the_runs_of_the_other_tables(profile):
    others = {entry.cell.key for table in (plans.zinc_mixing, plans.drew_depth) for entry in table.entries(profile)}
    shared = [entry.model for entry in plans.remedies.entries(profile) if entry.cell.key in others]
    assert shared == ["GCN", "GCN", "DRew-GCN", "DRew-GCN"]


def test_the_first_epoch_under_the_line():
    curve = {"epoch": [1, 4, 8], "val": [0.3, 0.1, 0.2]}
    assert (first_epoch_under(curve, 0.25), first_epoch_under(curve, 0.1)) == (4, math.inf)
    assert additive_error("exp", relative=False) == pytest.approx(additive_error("exp") * (math.e - 1) ** 2, rel=1e-4)


@pytest.mark.parametrize(
    ("profile", "order", "verdict"),
    [
        ("paper", ORDER, "holds"),
        ("paper", ORDER[::-1], "fails"),
        ("quick", ORDER, "open"),
        ("paper", ORDER[1:], "open"),
    ],
)
def test_the_ranking_is_judged_on_every_remedy_at_full_budget_and_without_drew(
    profile, order, verdict, tmp_path, monkeypatch
):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    for entry in plans.remedies.entries(profile):
        if entry.model in (*order, "DRew-GCN"):
            place = order.index(entry.model) if entry.model in order else 9
            scores = {"relative_mae": place, "accuracy": -place}
            if entry.place["part"] == "theory":
                scores = dict.fromkeys(PREDICTED, ORDER.index(entry.model) if entry.model in ORDER else -1)
            record = {"scores": scores, "seconds": 1, "curve": {"epoch": [1 + place], "val": [0]}}
            version = drfkit.datasets.CATALOGUE[entry.cell.dataset].fingerprint() or "made-up"
            for seed in entry.seeds:
                write_record(tmp_path, entry.cell, seed, version, record)
    assert [claim.verdict for claim in plans.remedies.claims(plans.remedies.evidence(tmp_path))] == [verdict] * 4


def test_a_longer_run_of_one_row_is_not_set_beside_short_runs_of_the_others(tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    for profile, models in (("quick", "gcn,gcn+fosr"), ("paper", "gcn")):
        for job in plans.remedies(profile=profile, models=models, tables="zinc").jobs:
            record = {"scores": {"relative_mae": 1, "osq": 1}, "seconds": 1, "curve": {"epoch": [1], "val": [1]}}
            write_record(tmp_path, job.cell, 0, "made-up", record)
    assert beside_theory(plans.remedies.evidence(tmp_path)).budget.tolist() == ["quick"] * 2
