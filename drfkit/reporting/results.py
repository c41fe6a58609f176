"""Records and published numbers as tidy frames."""

import functools
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import pandas as pd

from .. import datasets
from ..locations import PUBLISHED, REFERENCE
from ..plans import Plan
from ..plans.plan import Entry
from ..runs import read_cell

OURS, THEIRS, KEPT = "this run", "published", "reference"


@functools.cache
def _all_published() -> pd.DataFrame:
    files = (pd.read_csv(file, dtype={"table": str}) for file in sorted(PUBLISHED.glob("*.csv")))
    numbers = pd.concat(files, ignore_index=True).fillna({"model": ""})
    return numbers.assign(column=numbers.target.fillna(numbers.dataset))


def published(notebook: str, table: str | None = None) -> pd.DataFrame:
    """The papers' numbers: notebook, table, dataset, target, model, metric, published, published_std, column."""
    numbers = _all_published()
    return numbers[(numbers.notebook == notebook) & (table is None or numbers.table == table)]


def runs(entries: Iterable[Entry], out: Path) -> pd.DataFrame:
    """A row a record: model, protocol, dataset, seed, architecture, origin, seconds, and each of its scores."""
    columns = ["model", "protocol", "dataset", "seed", "architecture", "origin", "seconds"]
    rows = [
        {name: record.get(name) for name in columns}
        | {"model": entry.model, "protocol": entry.protocol}
        | record["scores"]
        for entry in entries
        for record in read_cell(out, entry.cell).values()
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns)


def summary(entries: Iterable[Entry], out: Path, score: str | None = None, scale: float = 1) -> pd.DataFrame:
    """A row an entry: model, column, mean, std, runs, and a note that says why if there is no run."""
    rows = []
    for entry in entries:
        records = read_cell(out, entry.cell).values()
        values = scale * pd.Series(
            [(record | record["scores"])[score or entry.score] for record in records], dtype=float
        )
        note = "" if len(values) else "no data" if datasets.missing_files(entry.cell.dataset) else "not run"
        rows.append((entry.model, entry.column, values.mean(), values.std(), len(values), note))
    return pd.DataFrame(rows, columns=["model", "column", "mean", "std", "runs", "note"])


def sources(plan: Plan) -> dict[str, Path]:
    """Whose records a report shows: its own and, on real data, the project's beside them."""
    if plan.request.out.resolve() == REFERENCE.resolve():
        return {KEPT: REFERENCE}
    return ({} if plan.request.profile == "demo" else {KEPT: REFERENCE}) | {OURS: plan.request.out}


def side_by_side(
    plan: Plan,
    summarise: Callable[[Path], pd.DataFrame],
    theirs: pd.DataFrame | None = None,
    quoted: Collection[str] = (),
) -> pd.DataFrame:
    """A `summary` of each of `sources`, under the published numbers unless this is a demo.

    The `quoted` models, which drfkit does not have, show their published numbers above a row of `not run`.
    """
    *others, own = (summarise(out).assign(source=source) for source, out in sources(plan).items())
    parts = [frame[frame.runs > 0] for frame in others]
    if theirs is not None and plan.request.profile != "demo":
        theirs = theirs.rename(columns={"published": "mean", "published_std": "std"})
        parts.insert(0, theirs[["model", "column", "mean", "std"]].assign(source=THEIRS))
        absent = theirs.loc[theirs.model.isin(quoted), ["model", "column"]]
        own = pd.concat([own, absent.assign(source=own.source.iloc[0], runs=0, note="not run")])
    stacked = pd.concat([*parts, own], ignore_index=True)
    rank = stacked.model.map({model: i for i, model in enumerate(own.model.unique())}).dropna()
    ordered = stacked.loc[rank.sort_values(kind="stable").index].astype({"runs": "Int64"})
    ordered["column"] = pd.Categorical(ordered.column, own.column.unique())
    return ordered[["model", "source", "column", "mean", "std", "runs", "note"]].reset_index(drop=True)


def best_available(
    entries_of: Callable[[str], list[Entry]], out: Path, scale: float = 1, score: str | None = None
) -> pd.DataFrame:
    """A `summary` that takes each row from the `paper` profile where that has runs of its own, else from `quick`.

    It adds `profile`, `planned` (the published number of runs) and `whole` (whether the published protocol ran).
    """
    full = entries_of("paper")
    paper = summary(full, out, score, scale)
    quick = paper[["model", "column"]].merge(summary(entries_of("quick"), out, score, scale), how="left")
    planned = pd.Series([len(entry.seeds) for entry in full])
    whole = paper.runs >= planned
    taken = whole | quick.runs.isna() | (paper.runs > 0) & (paper["mean"] != quick["mean"])
    rows = paper.assign(profile="paper").where(taken, quick.assign(profile="quick"))
    return rows.assign(profile=rows.profile.where(rows.runs > 0), planned=planned, whole=whole)
