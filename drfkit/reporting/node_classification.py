"""Tables 4 and 6 of MpnnDRF under both protocols, what the searches chose, and the verdicts."""

import functools
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .. import datasets, plans
from ..models.space import DIMENSIONS, Architecture
from ..plans import Plan
from ..plans.node_classification import PROTOCOLS, PUBLISHED_RUNS, TITLES
from ..plans.plan import HETEROPHILIC, PAPER_GRAPHS, Entry
from ..plans.searches import DEFAULT_SEARCH, PAPER_SEARCH
from . import comparisons, results, tables
from . import old_verdicts as verdicts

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
    timed = results.published(plan.notebook, "6").model.unique()
    return comparisons.time_table(
        plan, [own for own in _entries(plan, "released") if own.model in timed], "6", "seconds", 1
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
    entries = _by_profile("released")
    scores, times = (
        verdicts.judged(results.published("node_classification", table), results.best_available(entries, out, *how))
        for table, how in (("4", (100, None)), ("6", (1, "seconds")))
    )
    return pd.concat(
        [scores.assign(protocol="released: quota split, peak test"), times.assign(protocol=verdicts.OTHER_HARDWARE)]
    )


def _homophily_claim(over_mlp: pd.DataFrame) -> tuple[str, str]:
    made = [
        ((row.lead < 0) == (row.dataset in HETEROPHILIC), row.whole, f"{datasets.title(row.dataset)} {row.lead:+.1f}.")
        for row in over_mlp.itertuples()
    ]
    return verdicts.of_comparisons(made, len(PAPER_GRAPHS))


def _time_claim(times: pd.DataFrame) -> tuple[str, str]:
    """Shown but never judged, since our baselines' times hold four trials and our search's several depths."""
    table = times.dropna(subset="ours").pivot(index="dataset", columns="model", values=["ours", "published"])
    if not {PAPER_SEARCH, "GPRGNN"} <= set(times.model[times.runs > 0]):
        return "not run", ""
    ours, theirs = (verdicts.span(table[side, PAPER_SEARCH] / table[side, "GPRGNN"]) for side in ("ours", "published"))
    return "reduced budget", (
        f"Its time is {ours} times GPRGNN's; the published ratio is {theirs}. "
        "Ours covers every depth that the search tried, and GPRGNN's four trials."
    )


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    rows, entries = scoreboard_rows(out), {protocol: _by_profile(protocol) for protocol in PROTOCOLS}

    def beats(rivals: list[str]) -> tuple[str, str]:
        found = {
            protocol: comparisons.best_leads(own, out, PAPER_SEARCH, rivals, PUBLISHED_RUNS)
            for protocol, own in entries.items()
        }
        return comparisons.lead_claim(found, len(PAPER_GRAPHS))

    own = rows.query("model == @PAPER_SEARCH and table == '4'")
    return [
        (
            "GCN is ahead of the MLP on the homophilic graphs, and behind on the heterophilic",
            *_homophily_claim(comparisons.best_leads(entries["sound"], out, "GCN", ["MLP"], PUBLISHED_RUNS)),
        ),
        ("MpnnDRF reaches the accuracies of Table 4", *comparisons.gaps(own, "under the released protocol")),
        ("MpnnDRF beats the better of MLP and GCN on every graph", *beats(list(RIVALS))),
        ("MpnnDRF beats the best of Table 4's eleven baselines on every graph", *beats(list(TITLES.values()))),
        ("The search takes little longer than a fixed model (Table 6)", *_time_claim(rows[rows.table == "6"])),
    ]
