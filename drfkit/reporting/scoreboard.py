"""`<out>/README.md` and `<out>/scoreboard.csv`: every claim and published number, with its verdict."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import pandas as pd

from ..baselines.nodes import MODELS
from ..runs.records import reading_once
from ..storage import atomic, write_text
from . import (
    ablations,
    drew_depth,
    figures,
    graph_classification,
    lrgb,
    mixing_theory,
    node_classification,
    qm9,
    receptive_fields,
    smoothing_squashing,
    tables,
    times,
    verdicts,
    zinc_mixing,
)

WORKS = {
    "MpnnDRF (KDD 2023)": (receptive_fields, node_classification, ablations, smoothing_squashing, graph_classification),
    "the mixing theory (arXiv 2306.03589)": (mixing_theory, zinc_mixing),
    "DRew (ICML 2023)": (lrgb, drew_depth, qm9),
}
WITH_NUMBERS = (receptive_fields, node_classification, ablations, graph_classification, zinc_mixing, lrgb, qm9)
COLUMNS = (
    "notebook table dataset target model metric protocol published published_std ours ours_std runs profile verdict "
    "paper_version paper_version_budget"
)


@reading_once()
@MODELS.built_in_only()
def scoreboard(out: Path) -> pd.DataFrame:
    """A row for every published number. Demos, plugins and runs with changed settings never count."""
    rows = pd.concat(
        [notebook.scoreboard_rows(out) for notebook in WITH_NUMBERS],
        ignore_index=True,
    )
    return rows.reindex(columns=COLUMNS.split()).astype({"runs": int}).round(4)


@reading_once()
@MODELS.built_in_only()
def claims_table(out: Path, notebooks: Sequence[ModuleType]) -> pd.DataFrame:
    rows = [claim for notebook in notebooks for claim in notebook.claims(out)]
    return pd.DataFrame(rows, columns=["Claim", "Verdict", "Evidence"])


@reading_once()
def write_scoreboard(out: Path) -> None:
    rows = scoreboard(out)
    numbers, text = out / "scoreboard.csv", rows.to_csv(index=False, float_format="%.10g")
    parts = ["# Scoreboard"]
    for work, notebooks in WORKS.items():
        parts += [f"## Claims of {work}", tables.markdown(claims_table(out, notebooks))]

    scores = rows[(rows.protocol != "exact") & ~rows.metric.isin(times.SECONDS)].dropna(
        subset=["ours", "paper_version"], how="all"
    )
    scores = scores.drop_duplicates(["dataset", "target", "model"])
    if len(scores):
        picture = out / "scoreboard.png"
        if not (picture.exists() and numbers.exists() and numbers.read_bytes() == text.encode()):
            with atomic(picture) as temporary:
                figures.ours_against_theirs(scores).savefig(temporary, format="png", dpi=130)
        parts.append("![Our scores against the published ones](scoreboard.png)")
    write_text(numbers, text)

    counts = pd.crosstab(rows.table, rows.verdict).rename_axis(columns=None).reset_index(names="Table")
    parts += ["## Published numbers", "[scoreboard.csv](scoreboard.csv) has a row for each.", tables.markdown(counts)]
    reports = sorted(
        path.relative_to(out) for profile in ("paper", "quick", "demo") for path in out.glob(f"{profile}/*/README.md")
    )
    links = (f"- [{tables.escape(path.parent.as_posix())}]({path.as_posix()})" for path in reports)
    parts += ["## Reports", "\n".join(links), "## The rule", verdicts.RULE]
    write_text(out / "README.md", "\n\n".join(parts) + "\n")
