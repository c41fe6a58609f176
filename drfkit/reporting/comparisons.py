"""What MpnnDRF's tables share: paired leads, ranks and times."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from .. import datasets
from ..plans import Plan
from ..plans.plan import Entry
from . import results, tables, verdicts

Tables = tuple[pd.DataFrame, pd.DataFrame]  # to show, and as numbers
SECONDS = {"seconds": 1, "hours": 3600}


def by_seed(entries: list[Entry], out: Path) -> dict[str, pd.DataFrame]:
    """For each data set, the test scores [seed, model] in points."""
    runs = results.runs(entries, out).groupby("dataset", sort=False)
    return {name: 100 * own.pivot(index="seed", columns="model", values="test").astype(float) for name, own in runs}


def leads(entries: list[Entry], out: Path, model: str, rivals: Collection[str]) -> pd.DataFrame:
    """For each data set, the lead of `model` over the best of `rivals`, on the seeds that they all have."""
    rows = []
    for dataset, scores in by_seed(entries, out).items():
        if {model, *rivals} <= set(scores) and len(scores := scores[[model, *rivals]].dropna()):
            rival = scores[list(rivals)].mean().idxmax()
            rows.append((model, dataset, rival, *verdicts.paired_difference(scores[model], scores[rival])))
    return pd.DataFrame(rows, columns=["model", "dataset", "rival", "lead", "interval", "runs"])


def lead_table(entries: list[Entry], out: Path, models: Collection[str], rivals: Collection[str]) -> Tables:
    tidy = pd.concat([leads(entries, out, model, rivals) for model in models], ignore_index=True)
    columns = [datasets.title(name) for name in dict.fromkeys(entry.column for entry in entries)]
    shown = pd.DataFrame("–", list(models), columns)
    for entry in (entry for entry in entries if entry.model in models):
        shown.loc[entry.model, datasets.title(entry.column)] = "not run"
    for row in tidy.itertuples():
        interval = "" if pd.isna(row.interval) else f" ± {row.interval:.2f}"
        rival = f" on {row.rival}" * (len(rivals) > 1)
        shown.loc[row.model, datasets.title(row.dataset)] = f"{row.lead:+.2f}{interval}{rival} ({row.runs})"
    return shown.reset_index(names="Model"), tidy


def lead_sentence(found: pd.DataFrame) -> str:
    if found.empty:
        return "They have not been run side by side."

    def named(chosen: pd.Series) -> str:
        return ", ".join(map(datasets.title, found.dataset[chosen])) or "none"

    return (
        f"Over {len(found)} data set{'s' * (len(found) > 1)} its mean lead is {found.lead.mean():+.1f} points. "
        f"Ahead by more than the 95% interval: {named(found.lead > found.interval)}. "
        f"Behind by more than it: {named(-found.lead > found.interval)}."
    )


def lead_claim(paper: pd.DataFrame, quick: pd.DataFrame, runs: int, expected: int) -> tuple[str, str]:
    """The verdict and evidence of "it is ahead everywhere", from each profile's `leads`."""
    whole = paper[paper.runs >= runs]
    if (-whole.lead > whole.interval).any():
        verdict = "lower"
    elif len(whole) == expected:
        verdict = "reproduced" if (whole.lead > 0).all() else "lower"
    else:
        verdict = "reduced budget" if len(paper) or len(quick) else "not run"
    both = {"paper": paper, "quick": quick}.items()
    return verdict, " ".join(f"Profile {name}, sound protocol: {lead_sentence(own)}" for name, own in both if len(own))


def rank_table(entries: list[Entry], out: Path) -> pd.DataFrame:
    """Each model's rank by mean test score, on the data sets where every model has run and the seeds they share."""
    models = list(dict.fromkeys(entry.model for entry in entries))
    shared = {name: scores.reindex(columns=models).dropna() for name, scores in by_seed(entries, out).items()}
    means = {datasets.title(name): scores.mean().round(9) for name, scores in shared.items() if len(scores)}
    ranks = pd.DataFrame(means, models).rank(ascending=False)
    return (
        ranks.assign(Mean=ranks.mean(axis=1).round(1)).sort_values("Mean").fillna("not run").reset_index(names="Model")
    )


def time_table(plan: Plan, entries: list[Entry], table: str, unit: str, decimals: int) -> Tables:
    theirs = results.published(plan.notebook, table)
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out, "seconds", 1 / SECONDS[unit]), theirs)
    shown = tables.comparison(tidy.assign(std=None), lambda cell: tables.score_text(cell, decimals))
    return shown, tidy.rename(columns={"column": "dataset"}).assign(unit=unit)


def gaps(rows: pd.DataFrame, protocol: str) -> tuple[str, str]:
    """The verdict and evidence of "it reaches its published scores", from its scoreboard rows."""
    each = [
        f"{datasets.title(r.dataset)} {r.ours - r.published:+.1f} ({r.verdict})" for r in rows.itertuples() if r.runs
    ]
    return verdicts.overall(rows.verdict), f"Ours less theirs, {protocol}: {', '.join(each)}." if each else ""
