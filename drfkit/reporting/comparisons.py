"""What MpnnDRF's tables share: paired leads and ranks."""

from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from .. import datasets
from ..plans.plan import Entry
from . import judging, results, verdicts
from .judging import REDUCED, Part

Tables = tuple[pd.DataFrame, pd.DataFrame]  # to show, and as numbers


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
    entries_of: Callable[[str], list[Entry]],
    out: Path,
    model: str,
    rivals: Collection[str],
    quick_is_whole: Callable[[Entry], bool] = lambda entry: False,
) -> pd.DataFrame:
    """`leads`, each from one profile. It is `whole` if all the models ran at the published recipe."""
    paper, quick = (leads(entries_of(profile), out, model, rivals) for profile in ("paper", "quick"))
    involved = (entry for entry in entries_of("quick") if entry.model in (model, *rivals))
    shortened = {entry.cell.dataset for entry in involved if not quick_is_whole(entry)}
    both = pd.concat([paper.assign(whole=True), quick.assign(whole=~quick.dataset.isin(shortened))], ignore_index=True)
    return results.best_of(both, ["dataset"]).sort_values("dataset")


def lead_parts(rows: pd.DataFrame, behind_on: Collection[str] = ()) -> list[Part]:
    """The parts of a claim that the model of `best_leads` is ahead, or on some data sets behind."""
    parts = []
    for row in rows.itertuples():
        interval = "" if pd.isna(row.interval) else f" ± {row.interval:.1f}"
        text = f"{datasets.title(row.dataset)} {row.lead:+.1f}{interval} on {row.rival} ({judging.runs_text(row.runs)})"
        finding = verdicts.beyond(-row.lead if row.dataset in behind_on else row.lead, row.interval)
        parts.append(Part(text, finding, "" if row.whole else REDUCED))
    return parts


def lead_claim(
    by_protocol: dict[str, pd.DataFrame], expected: int, sentence: Callable[[pd.DataFrame], str] = lead_sentence
) -> tuple[str, str]:
    """The verdict and evidence of "it is ahead everywhere", from `best_leads` by protocol. The sound one decides."""
    verdict, evidence = judging.claim(lead_parts(by_protocol["sound"]), expected)
    if len(released := by_protocol.get("released", pd.DataFrame())):
        budget = "" if released.whole.all() else " and partly at a reduced budget"
        evidence += f" Not judged, under the released protocol{budget}: {sentence(released)}"
    return verdict, evidence


def rank_table(entries: list[Entry], out: Path) -> pd.DataFrame:
    """Each model's rank by mean test score, on the data sets where every model has run and the seeds they share."""
    models = list(dict.fromkeys(entry.model for entry in entries))
    shared = {name: scores.reindex(columns=models).dropna() for name, scores in by_seed(entries, out).items()}
    means = {datasets.title(name): scores.mean().round(9) for name, scores in shared.items() if len(scores)}
    ranks = pd.DataFrame(means, models).rank(ascending=False)
    return (
        ranks.assign(Mean=ranks.mean(axis=1).round(1)).sort_values("Mean").fillna("not run").reset_index(names="Model")
    )


def gaps(rows: pd.DataFrame, protocol: str) -> tuple[str, str]:
    """The verdict and evidence of "it reaches its published scores", from its scoreboard rows."""
    parts = judging.score_parts(rows, lambda row: f"{datasets.title(row.dataset)} {row.ours - row.published:+.1f}")
    verdict, evidence = judging.claim(parts, len(rows))
    return verdict, f"Ours less theirs, {protocol}. {evidence}" if parts else evidence
