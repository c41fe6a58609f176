"""Table 4 of MpnnDRF under both protocols, what the searches chose, and the verdicts."""

from pathlib import Path

import pandas as pd

from .. import datasets, plans
from ..models.space import DIMENSIONS, Architecture
from ..plans import Plan
from ..plans.node_classification import DEFAULT_SEARCH, PAPER_SEARCH, PROTOCOLS, PUBLISHED_RUNS
from ..plans.plan import Entry
from . import results, tables, verdicts


def _entries(plan: Plan, protocol: str) -> list[Entry]:
    return [entry for entry in plan.entries if entry.protocol == protocol]


def accuracy_table(plan: Plan, protocol: str, score: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Table 4, to show and as numbers. The paper's stand only beside the protocol and score that it released."""
    score = score or PROTOCOLS[protocol].score
    theirs = results.published(plan.notebook) if score == "peak_test" else None
    tidy = results.side_by_side(plan, lambda out: results.summary(_entries(plan, protocol), out, score, 100), theirs)
    numbers = tidy.rename(columns={"column": "dataset"}).assign(split=PROTOCOLS[protocol].split, score=score)
    return tables.comparison(tidy), numbers


def _leads(plan: Plan, model: str) -> pd.DataFrame:
    """For each graph, the lead of `model` over the better of MLP and GCN under the sound protocol, paired by seed."""
    runs, rows = results.runs(_entries(plan, "sound"), plan.request.out), []
    for dataset, own in runs.groupby("dataset", sort=False):
        test = 100 * own.pivot(index="seed", columns="model", values="test")
        if {model, "MLP", "GCN"} <= set(test) and len(test := test[[model, "MLP", "GCN"]].dropna()):
            rival = test[["MLP", "GCN"]].mean().idxmax()
            rows.append((model, dataset, rival, *verdicts.paired_difference(test[model], test[rival])))
    return pd.DataFrame(rows, columns=["model", "dataset", "rival", "lead", "interval", "runs"])


def lead_table(plan: Plan) -> tuple[pd.DataFrame, pd.DataFrame]:
    tidy = pd.concat([_leads(plan, PAPER_SEARCH), _leads(plan, DEFAULT_SEARCH)], ignore_index=True)
    graphs = [entry.cell.dataset for entry in plan.entries]
    shown = pd.DataFrame(
        "not run", [PAPER_SEARCH, DEFAULT_SEARCH], [datasets.title(name) for name in dict.fromkeys(graphs)]
    )
    for row in tidy.itertuples():
        interval = "" if pd.isna(row.interval) else f" ± {row.interval:.2f}"
        shown.loc[row.model, datasets.title(row.dataset)] = f"{row.lead:+.2f}{interval} on {row.rival} ({row.runs})"
    return shown.reset_index(names="Model"), tidy


def lead_sentence(plan: Plan, model: str) -> str:
    leads = _leads(plan, model)
    if leads.empty:
        return "It has not been run beside both."

    def graphs(chosen: pd.Series) -> str:
        return ", ".join(map(datasets.title, leads.dataset[chosen])) or "none"

    return (
        f"Over {len(leads)} graphs its mean lead is {leads.lead.mean():+.1f} points. "
        f"Ahead by more than the 95% interval: {graphs(leads.lead > leads.interval)}. "
        f"Behind by more than it: {graphs(-leads.lead > leads.interval)}."
    )


def operator_shares(plan: Plan, model: str) -> dict[str, pd.DataFrame]:
    """For each dimension, [graph, candidate]: its share of the final architectures, each run weighing the same."""
    entries = [entry for entry in plan.entries if entry.model == model]
    rows = []
    for run in results.runs(entries, plan.request.out).itertuples():
        chosen, graph = Architecture.parse(run.architecture), datasets.title(run.dataset)
        rows.append(("fusions", graph, chosen.fusion, 1.0))
        for layer in chosen.layers if chosen.fusion != "first" else ():  # `first` discards its layers
            rows += [(part, graph, name, 1 / len(chosen.layers)) for part, name in zip(DIMENSIONS, layer, strict=False)]
    used = pd.DataFrame(rows, columns=["dimension", "graph", "candidate", "weight"])
    totals = used[used.dimension == "fusions"].groupby("graph", sort=False).weight.sum()
    shares = {}
    for dimension in DIMENSIONS if rows else ():
        sums = used[used.dimension == dimension].groupby(["graph", "candidate"]).weight.sum().unstack()
        names = list(dict.fromkeys([*entries[0].cell.settings["space"][dimension], *sums.columns]))
        shares[dimension] = sums.reindex(index=totals.index, columns=names).fillna(0).div(totals, axis=0)
    return shares


def scoreboard_rows(out: Path) -> pd.DataFrame:
    ours = results.best_available(
        lambda profile: _entries(plans.node_classification(profile=profile), "released"), out, 100
    )
    rows = verdicts.judged(results.published("node_classification"), ours)
    return rows.assign(protocol="released: quota split, peak test")


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    rows = scoreboard_rows(out)
    rows = rows[rows.model == PAPER_SEARCH]
    gaps = [
        f"{datasets.title(r.dataset)} {r.ours - r.published:+.1f} ({r.verdict})" for r in rows.itertuples() if r.runs
    ]
    evidence = f"Ours less theirs, under the released protocol: {', '.join(gaps)}." if gaps else ""
    found = [("MpnnDRF reaches the accuracies of Table 4", verdicts.overall(rows.verdict), evidence)]

    paper, quick = (plans.node_classification(profile=profile, out=out) for profile in ("paper", "quick"))
    leads = _leads(paper, PAPER_SEARCH)
    whole = leads[leads.runs >= PUBLISHED_RUNS]
    if (-whole.lead > whole.interval).any():
        verdict = "lower"
    elif len(whole) == len(rows):
        verdict = "reproduced" if (whole.lead > 0).all() else "lower"
    else:
        verdict = "reduced budget" if len(leads) or len(_leads(quick, PAPER_SEARCH)) else "not run"
    evidence = " ".join(
        f"Profile {plan.request.profile}, sound protocol: {lead_sentence(plan, PAPER_SEARCH)}"
        for plan in (paper, quick)
        if len(_leads(plan, PAPER_SEARCH))
    )
    return [*found, ("MpnnDRF beats the better of MLP and GCN on every graph", verdict, evidence)]
