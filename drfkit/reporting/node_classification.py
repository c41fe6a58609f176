"""Tables 4 and 6 of MpnnDRF under both protocols, what the searches chose, and the verdicts."""

import functools
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .. import datasets, plans
from ..mpnndrf.space import DIMENSIONS, Architecture
from ..plans import Plan
from ..plans.node_classification import PROTOCOLS, TITLES
from ..plans.plan import HETEROPHILIC, PAPER_GRAPHS, Entry
from ..plans.searches import DEFAULT_SEARCH, PAPER_SEARCH
from . import comparisons, judging, results, tables, times
from .judging import Claim

RIVALS = ("MLP", "GCN")


def _entries(plan: Plan, protocol: str) -> list[Entry]:
    return [entry for entry in plan.entries if entry.protocol == protocol]


def _by_profile(protocol: str) -> Callable[[str], list[Entry]]:
    return functools.cache(lambda profile: _entries(plans.node_classification(profile=profile), protocol))


def accuracy_table(plan: Plan, protocol: str, score: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Table 4, to show and as numbers. The paper's stand only beside the protocol and score that it released."""
    score = score or PROTOCOLS[protocol].score
    theirs = results.published(plan.notebook, "4") if score == "peak_test" else None
    tidy = results.side_by_side(
        plan, lambda out: results.summary(_entries(plan, protocol), out, score, 100), theirs, ["AutoGEL"]
    )
    numbers = tidy.rename(columns={"column": "dataset"}).assign(split=PROTOCOLS[protocol].split, score=score)
    return tables.comparison(tidy), numbers


def lead_table(plan: Plan) -> comparisons.Tables:
    return comparisons.lead_table(_entries(plan, "sound"), plan.request.out, (PAPER_SEARCH, DEFAULT_SEARCH), RIVALS)


def lead_sentence(plan: Plan, model: str) -> str:
    return comparisons.lead_sentence(comparisons.leads(_entries(plan, "sound"), plan.request.out, model, RIVALS))


def rank_table(plan: Plan) -> pd.DataFrame:
    return comparisons.rank_table(_entries(plan, "sound"), plan.request.out)


def time_table(plan: Plan) -> comparisons.Tables:
    theirs = results.published(plan.notebook, "6")
    timed = [entry for entry in _entries(plan, "released") if entry.model in set(theirs.model)]
    return times.table(plan, timed, 1, theirs=theirs)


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
    entries = _by_profile("released")
    ours = results.best_available(entries, functools.partial(results.summary, out=out, scale=100))
    scores = judging.judged(results.published("node_classification", "4"), ours)
    seconds = times.scoreboard_rows(results.published("node_classification", "6"), entries, out)
    return pd.concat([scores.assign(protocol="released: quota split, peak test"), seconds])


def _time_claim(entries_of: Callable[[str], list[Entry]], out: Path) -> tuple[str, str]:
    """Shown but never judged, since our baselines' times hold four trials and our search's several depths."""

    def ratios(rows: pd.DataFrame, time: str) -> pd.Series:
        table = rows.pivot(index="column", columns="model", values=time)
        return (table[PAPER_SEARCH] / table["GPRGNN"]).dropna()

    theirs = ratios(results.published("node_classification", "6"), "published")
    for profile, depths in (("paper", "all nine"), ("quick", "two of the nine")):
        pair = [entry for entry in entries_of(profile) if entry.model in (PAPER_SEARCH, "GPRGNN")]
        hardware = times.commonest_hardware(pair, [out])
        if len(ours := ratios(times.summary(pair, out, hardware), "mean")):
            return "open", (
                f"On {hardware}, its time is {judging.span(ours)} times GPRGNN's on {len(ours)} of the "
                f"{len(theirs)} graphs, where the published ratio is {judging.span(theirs[ours.index])}. "
                f"Not judged, since ours covers {depths} depths, and GPRGNN's four trials."
            )
    return "open", "Not timed: the two have not run on one named kind of hardware."


def claims(out: Path) -> list[Claim]:
    rows, entries = scoreboard_rows(out), {protocol: _by_profile(protocol) for protocol in PROTOCOLS}

    def beats(rivals: list[str]) -> tuple[str, str]:
        found = {protocol: comparisons.best_leads(own, out, PAPER_SEARCH, rivals) for protocol, own in entries.items()}
        return comparisons.lead_claim(found, len(PAPER_GRAPHS))

    own = rows.query("model == @PAPER_SEARCH and table == '4'")
    over_mlp = comparisons.best_leads(entries["sound"], out, "GCN", ["MLP"])
    return [
        (
            "GCN is ahead of the MLP on the homophilic graphs, and behind on the heterophilic",
            *judging.claim(comparisons.lead_parts(over_mlp, behind_on=HETEROPHILIC), len(PAPER_GRAPHS)),
        ),
        ("MpnnDRF reaches the accuracies of Table 4", *comparisons.gaps(own, "under the released protocol")),
        ("MpnnDRF beats the better of MLP and GCN on every graph", *beats(list(RIVALS))),
        ("MpnnDRF beats the best of Table 4's eleven baselines on every graph", *beats(list(TITLES.values()))),
        ("The search takes little longer than a fixed model (Table 6)", *_time_claim(entries["released"], out)),
    ]
