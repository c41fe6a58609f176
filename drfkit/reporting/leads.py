"""Paired leads and ranks, for models that share their splits."""

from collections.abc import Collection

import pandas as pd

from .. import datasets
from . import judging, verdicts
from .comparison import REDUCED_MARK
from .judging import REDUCED, Part
from .tables import Table

COLUMNS = ["model", "dataset", "rival", "lead", "interval", "runs", "budget", "whole"]


def leads(runs: pd.DataFrame, model: str, rivals: Collection[str], scale: float = 100) -> pd.DataFrame:
    """For each data set, the lead of `model` over the best of `rivals`, on the seeds that they all have.

    Both sides come from one budget: the published recipe if they all ran at it, and else that with the most seeds.
    """
    rows, names = [], [model, *rivals]
    involved = runs.loc[
        runs.model.isin(names) & (runs.note == ""), ["dataset", "budget", "seed", "model", "score", "whole"]
    ]
    for (dataset, budget), group in involved.groupby(["dataset", "budget"], sort=False):
        scores = scale * group.pivot(index="seed", columns="model", values="score").reindex(columns=names).dropna()
        if len(scores):
            rival = scores[list(rivals)].mean().idxmax()
            difference = verdicts.paired_difference(scores[model], scores[rival])
            rows.append((model, dataset, rival, *difference, budget, group.whole.all()))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"lead": float, "interval": float, "whole": bool})
    best = table.sort_values(["whole", "runs"], ascending=False, kind="stable").drop_duplicates("dataset")
    return best.sort_values("dataset", key=lambda names: names.map(list(runs.dataset.unique()).index))


def lead_table(runs: pd.DataFrame, models: Collection[str], rivals: Collection[str], scale: float = 100) -> Table:
    """`leads` of several models, as mean ± 95% interval (runs)."""
    each = [leads(runs, model, rivals, scale) for model in models]
    numbers = pd.concat(each or [leads(runs[:0], "", rivals)], ignore_index=True)
    shown = pd.DataFrame("–", list(numbers.model.unique()), runs.dataset[runs.dataset.isin(numbers.dataset)].unique())
    for row in (
        runs[runs.model.isin(shown.index) & runs.dataset.isin(shown.columns)].drop_duplicates("entry").itertuples()
    ):
        shown.loc[row.model, row.dataset] = "not run"
    reduced = ~numbers.whole & (numbers.budget != "demo")
    for row, mark in zip(numbers.itertuples(), reduced, strict=True):
        interval = "" if pd.isna(row.interval) else f" ± {row.interval:.2f}"
        rival = f" on {row.rival}" * (len(rivals) > 1)
        shown.loc[row.model, row.dataset] = f"{row.lead:+.2f}{interval}{rival} ({row.runs})" + REDUCED_MARK * mark
    left = [model for model in models if model not in shown.index]
    left += [datasets.title(name) for name in runs.dataset.unique() if name not in shown.columns]
    notes = [f"{REDUCED_MARK} Not the published recipe."] * bool(reduced.any())
    notes += [f"Not run side by side: {', '.join(left)}."] * bool(left)
    return Table(shown.rename(columns=datasets.title).reset_index(names="Model"), numbers, notes)


def ranks(runs: pd.DataFrame) -> pd.DataFrame:
    """[model, data set]: ranks by mean score on the seeds that all share, where every model has run.

    A model that ran on under half of the data sets is left out, or it would take them from the others.
    """
    ran, means = runs[runs.note == ""], {}
    ran = ran[2 * ran.groupby("model").dataset.transform("nunique") >= ran.dataset.nunique()]
    for dataset, group in ran.groupby("dataset", sort=False):
        scores = group.pivot(index="seed", columns="model", values="score").reindex(columns=ran.model.unique()).dropna()
        if len(scores):
            means[datasets.title(dataset)] = scores.mean().round(9)
    return pd.DataFrame(means).rank(ascending=False)


def lead_sentence(rows: pd.DataFrame) -> str:
    """What the rows of `leads` add up to."""
    return (
        f"Of {len(rows)} comparisons it is ahead in {(rows.lead > 0).sum()}, and its mean lead is "
        f"{rows.lead.mean():+.1f} points. Beyond the 95% interval, it is ahead in {(rows.lead > rows.interval).sum()} "
        f"and behind in {(-rows.lead > rows.interval).sum()}."
    )


def lead_parts(rows: pd.DataFrame, behind_on: Collection[str] = ()) -> list[Part]:
    """The parts of a claim that the model of `leads` is ahead, or on some data sets behind."""
    parts = []
    for row in rows.itertuples():
        interval = "" if pd.isna(row.interval) else f" ± {row.interval:.1f}"
        text = f"{datasets.title(row.dataset)} {row.lead:+.1f}{interval} on {row.rival} ({judging.runs_text(row.runs)})"
        finding = verdicts.beyond(-row.lead if row.dataset in behind_on else row.lead, row.interval)
        parts.append(Part(text, finding, "" if row.whole else REDUCED))
    return parts
