"""MpnnDRF's Tables 2, 7 and 8, which count and train nothing."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from .. import datasets, metrics, rewiring
from ..reporting import verdicts
from ..reporting.judging import Claim
from ..runs import Cell, Entry, Request, Run, best_budget, choose, experiment, procedure
from .shared.classification import ON_A_SET, ON_ONE_GRAPH
from .shared.papers import DEMO_GRAPHS, DEMO_SETS, MPNNDRF, PAPER_GRAPHS, PAPER_SETS, REAL_GRAPHS, graphs_for

COUNTS = {
    "2": ("naive", "pruned", "ratio"),
    "7": ("homophily", "nodes", "edges", "features", "classes"),
    "8": ("graphs", "features", "classes", "mean nodes", "mean edges"),
}
DECIMALS = {"ratio": 1, "homophily": 2, "mean nodes": 1, "mean edges": 1}
STATEMENTS = {
    "2": "Pruning shrinks the two-hop field as Table 2 counts",
    "7": "The graphs are those of Table 7",
    "8": "The sets of graphs are those of Table 8",
}
BUDGETS = dict.fromkeys(("demo", "quick", "paper"), "Every count is exact, and nothing is trained.")


@procedure("node_statistics", lambda method, settings: ON_ONE_GRAPH)
def count_graph(run: Run) -> dict[str, Any]:
    """Tables 2 and 7. They count an edge as half its entries in the symmetric matrix, rounding down."""
    data, n = run.data, run.data.num_nodes
    naive, pruned = (rewiring.two_hop(data.edge_index, n, pruned).size(1) // 2 for pruned in (False, True))
    sizes = {"nodes": n, "edges": data.num_edges // 2, "features": data.num_features, "classes": len(data.y.unique())}
    two_hop = {"naive": naive, "pruned": pruned, "ratio": 100 * pruned / naive}
    return {"scores": {"homophily": metrics.homophily(data.raw_edge_index, data.y)} | sizes | two_hop}


@procedure("graph_statistics", lambda method, settings: ON_A_SET)
def count_set(run: Run) -> dict[str, Any]:
    """Table 8."""
    tensors, count = run.data.tensors, len(run.data)
    sizes = {"graphs": count, "features": tensors["x"].size(1), "classes": len(tensors["y"].unique())}
    means = {"mean nodes": len(tensors["x"]) / count, "mean edges": len(tensors["edge_index"]) / count / 2}
    return {"scores": sizes | means}


def decimals(row: Any) -> int:
    """Those that the paper prints for a row's `metric` and `dataset`. NCI109's means have one more than the others."""
    return DECIMALS.get(row.metric, 0) + (row.metric.startswith("mean") and row.dataset == "nci109")


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    names = list(dict.fromkeys(name for counts in COUNTS.values() for name in counts))
    ours = best_budget(runs).reindex(columns=["dataset", "note", "budget", *names])
    rows = receptive_fields.published.merge(ours.melt(["dataset", "note", "budget"], names, "metric", "ours"))
    verdict = [row.note or verdicts.of_count(row.ours, row.published, decimals(row)) for row in rows.itertuples()]
    return rows.assign(protocol="exact", runs=(rows.note == "").astype(int), verdict=verdict)


def claims(runs: pd.DataFrame) -> Iterator[Claim]:
    for table, rows in numbers(runs).groupby("table"):
        differing = rows[rows.verdict == "differs"].itertuples()
        evidence = [
            f"{rows.runs.sum()} of {len(rows)} cells were counted, and {(rows.verdict == 'reproduced').sum()} agree."
        ]
        evidence += [
            f"{datasets.title(row.dataset)}, {row.metric}: {row.ours:.5g}, not {row.published:g}." for row in differing
        ]
        yield Claim(STATEMENTS[table], verdicts.of_claim(map(verdicts.reaches, rows.verdict), len(rows)), evidence)


@experiment(
    "Receptive fields: MpnnDRF's Tables 2, 3, 7 and 8",
    budgets=BUDGETS,
    paper=MPNNDRF,
    rank=1,
    claims=claims,
    numbers=numbers,
)
def receptive_fields(request: Request) -> Iterator[Entry]:
    tables = choose("table", request.without_overrides("receptive_fields").tables, ("2", "3", "7", "8"))
    shown, chosen = graphs_for(
        request, (*PAPER_GRAPHS, *PAPER_SETS), (*REAL_GRAPHS, *PAPER_SETS), (*DEMO_GRAPHS, *DEMO_SETS)
    )
    for name in shown:
        is_set = name in (*PAPER_SETS, *DEMO_SETS)
        selected = name in chosen and not {*tables}.isdisjoint(["8"] if is_set else ["2", "7"])
        if is_set and not (request.tables or request.datasets):  # unless asked for, a set is counted if it is there
            selected &= not datasets.missing_files(name)
        cell = Cell(count_set if is_set else count_graph, "statistics", name, {})
        yield Entry("", cell, [0], {"holds": "a set" if is_set else "one graph"}, "classes", selected)
