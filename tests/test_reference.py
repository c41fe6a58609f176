"""The project's own results: current, complete, and as the scoreboard reports them."""

import pandas as pd
import pytest

import drfkit
from drfkit import plans
from drfkit.locations import REFERENCE
from drfkit.reporting import scoreboard, tables
from drfkit.reporting.graph_classification import QUOTED


@pytest.fixture(scope="module")
def rows():
    return scoreboard.scoreboard(REFERENCE)


def test_no_record_is_stale():
    assert len(drfkit.load_runs(REFERENCE)) == len(list(REFERENCE.glob("runs/*/*/*.json")))


@pytest.mark.parametrize("name", plans.PLANS)
def test_it_has_every_run_of_the_quick_profile(name):
    only = {"datasets": "peptides-func"} if name == "lrgb" else {}  # the one set of LRGB that we have
    assert not [job.label for job in plans.PLANS[name](profile="quick", **only).jobs if job.missing(REFERENCE)]


def test_the_published_tables_are_filled(rows):
    shown = rows.ours.notna() & rows.profile.notna() | rows.paper_version.notna()
    filled = rows[shown & ~rows.model.isin(QUOTED)].groupby("table").size()
    assert filled[["4", "10", "11", "5", "mixing", "qm9"]].tolist() == [96, 20, 28, 66, 12, 60]
    assert filled["lrgb1"] + filled["lrgb2"] >= 2


def test_the_scoreboard_follows_from_the_records(rows):
    kept, ran, numbers = pd.read_csv(REFERENCE / "scoreboard.csv"), rows.runs > 0, ["ours", "runs", "paper_version"]
    pd.testing.assert_frame_equal(kept[numbers], rows[numbers])
    assert kept.verdict[ran].tolist() == rows.verdict[ran].tolist()  # the others depend on which data is here


@pytest.mark.parametrize("work", scoreboard.WORKS)
def test_every_claim_has_its_evidence_on_the_page(work):
    claims = scoreboard.claims_table(REFERENCE, scoreboard.WORKS[work])
    assert claims.Evidence.all()
    assert tables.markdown(claims) in (REFERENCE / "README.md").read_text(encoding="utf-8")
