"""What MpnnDRF's tables share: paired leads, ranks and times."""

from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from .. import datasets
from ..plans import Plan
from ..plans.plan import Entry
from . import old_verdicts as verdicts
from . import results, tables

Tables = tuple[pd.DataFrame, pd.DataFrame]  # to show, and as numbers
SECONDS = {"seconds": 1, "hours": 3600}


def by_seed(entries: list[Entry], out: Path) -> dict[str, pd.DataFrame]:
    """For each data set, the entries' scores [seed, model] in points."""
    runs, score = results.runs(entries, out).groupby("dataset", sort=False), entries[0].score
    return {name: 100 * own.pivot(index="seed", columns="model", values=score).astype(float) for name, own in runs}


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
        f"It is ahead on {(found.lead > 0).sum()} of {len(found)} data sets, and its mean lead is "
        f"{found.lead.mean():+.1f} points. "
        f"Ahead by more than the 95% interval: {named(found.lead > found.interval)}. "
        f"Behind by more than it: {named(-found.lead > found.interval)}."
    )


def best_leads(
    entries_of: Callable[[str], list[Entry]], out: Path, model: str, rivals: Collection[str], runs: int
) -> pd.DataFrame:
    """`leads` from the `paper` profile where that has all its `runs`, which is `whole`, else from the one with most."""
    paper, quick = (leads(entries_of(profile), out, model, rivals) for profile in ("paper", "quick"))
    both = pd.concat([paper.assign(whole=paper.runs >= runs), quick.assign(whole=False)], ignore_index=True)
    best = both.sort_values(["whole", "runs"], ascending=False, kind="stable").drop_duplicates("dataset")
    return best.sort_values("dataset")


def lead_claim(
    found: dict[str, pd.DataFrame], expected: int, sentence: Callable[[pd.DataFrame], str] = lead_sentence
) -> tuple[str, str]:
    """The verdict and evidence of "it is ahead everywhere", from `best_leads` by protocol. The sound one decides."""
    whole = found["sound"].query("whole")
    if (-whole.lead > whole.interval).any():
        verdict = "lower"
    elif len(whole) == expected:
        verdict = "reproduced" if (whole.lead > 0).all() else "lower"
    else:
        verdict = "reduced budget" if any(map(len, found.values())) else "not run"
    return verdict, " ".join(f"{name.title()} protocol: {sentence(own)}" for name, own in found.items() if len(own))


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
