"""The project's own results: current, complete, and as the README, the reports and the notebooks show them."""

import re

import nbformat
import pandas as pd
import pytest

import drfkit
from drfkit.locations import NOTEBOOKS, REFERENCE
from drfkit.plans import EXPERIMENTS
from drfkit.reporting.scoreboard import Scoreboard

ROOT = NOTEBOOKS.parent
SHIPPED = sorted(
    path.stem for path in NOTEBOOKS.glob("*.ipynb") if path.stem in EXPERIMENTS and path.stem != "template"
)


@pytest.fixture(scope="module")
def board():
    return Scoreboard(REFERENCE)


def cells(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells


def test_every_record_is_current_and_fills_a_cell():
    files = len(list(REFERENCE.glob("runs/*/*/*.json")))
    assert len(drfkit.load_runs(REFERENCE)) == files
    shown = pd.concat(EXPERIMENTS[name].evidence(REFERENCE).query("note == ''") for name in SHIPPED)
    shown = shown.assign(settings=[repr(sorted(settings.items())) for settings in shown.settings])
    assert len(shown.drop_duplicates(["kind", "dataset", "method", "settings", "seed"])) == files


def test_the_published_tables_are_filled(board):
    rows = board.numbers
    filled = rows[rows.profile.notna() | rows.paper_version.notna()].groupby("table").size()
    assert (filled[["4", "10", "11", "5", "mixing", "qm9"]] >= [96, 20, 28, 66, 12, 60]).all()
    assert filled["lrgb1"] + filled["lrgb2"] >= 2


def test_the_scoreboard_and_the_readme_follow_from_the_records(board):
    """If not, run `make reference`."""
    assert board.numbers.to_csv(index=False, float_format="%.10g") == (REFERENCE / "scoreboard.csv").read_text("utf-8")
    assert board.every_claim() == (REFERENCE / "claims.md").read_text("utf-8")
    for page, link in ((REFERENCE / "README.md", "{}/README.md"), (ROOT / "README.md", "notebooks/{}.ipynb")):
        assert board.headlines({name: link.format(name) for name in SHIPPED}) in page.read_text("utf-8")


@pytest.mark.parametrize("name", SHIPPED)
def test_a_notebook_is_committed_with_what_its_report_says(name):
    """nbval holds the outputs to the records, and this holds the report to the outputs."""
    code = [cell for cell in cells(name) if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert code[0].source.count('profile = "reference"') == 1
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    shown = "\n".join(output.get("data", {}).get("text/markdown", "") for output in outputs)
    report = (REFERENCE / name / "README.md").read_text("utf-8")
    assert [line for line in report.splitlines() if line.startswith(("|", "- ", "    - ")) and line not in shown] == []
    assert report.count(".png)") == sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("name", [name for name in SHIPPED if EXPERIMENTS[name].paper])
def test_nbval_compares_every_table_and_verdict(name):
    ignored = [cell.source for cell in cells(name) if "nbval-ignore-output" in cell.metadata.get("tags", ())]
    assert not [source for source in ignored if re.search(r"report\.(table|verdicts|run)\(", source)]


def test_the_index_links_to_every_notebook_and_no_link_is_dead():
    names = {path.stem for path in NOTEBOOKS.glob("*.ipynb")}
    links = {name: set(re.findall(r"\]\((\w+)\.ipynb", "".join(cell.source for cell in cells(name)))) for name in names}
    assert links["START_HERE"] == names - {"START_HERE"}
    assert set().union(*links.values()) <= names
