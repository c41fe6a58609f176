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
from ..runs.records import Record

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


def summary(
    entries: Iterable[Entry],
    out: Path,
    score: str | None = None,
    scale: float = 1,
    keep: Callable[[Record], bool] | None = None,
) -> pd.DataFrame:
    """A row an entry: model, column, mean, std and runs of the records to `keep`, and a note if it has no record."""
    rows = []
    for entry in entries:
        records = read_cell(out, entry.cell).values()
        values = scale * pd.Series(
            [(record | record["scores"])[score or entry.score] for record in filter(keep, records)], dtype=float
        )
        note = "" if records else "no data" if datasets.missing_files(entry.cell.dataset) else "not run"
        rows.append((entry.model, entry.column, values.mean(), values.std(), len(values), note))
    return pd.DataFrame(rows, columns=["model", "column", "mean", "std", "runs", "note"])


def learning_curves(entries: Iterable[Entry], out: Path) -> pd.DataFrame:
    """model, column, epoch, val and runs: the mean validation score, at the epochs that all an entry's runs kept."""
    rows = []
    for entry in entries:
        curves = [record["curve"] for record in read_cell(out, entry.cell).values()]
        means = pd.DataFrame([pd.Series(curve["val"], curve["epoch"], float) for curve in curves]).mean(skipna=False)
        rows += [(entry.model, entry.column, *point, len(curves)) for point in means.dropna().sort_index().items()]
    return pd.DataFrame(rows, columns=["model", "column", "epoch", "val", "runs"])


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
    entries_of: Callable[[str], list[Entry]],
    summarise: Callable[[list[Entry]], pd.DataFrame],
    quick_is_whole: Callable[[Entry], bool] = lambda entry: False,
) -> pd.DataFrame:
    """A `summary` of the `paper` profile's entries, each from the one profile that has the best evidence for it.

    It adds `profile`, `planned` (the published number of runs) and `whole` (whether the published recipe ran).
    """
    full, short = entries_of("paper"), entries_of("quick")
    paper = summarise(full).assign(profile="paper", whole=lambda rows: rows.runs > 0)
    quick = summarise(short).assign(profile="quick", whole=list(map(quick_is_whole, short)))
    best = best_of(pd.concat([paper, quick[quick.runs > 0]]), ["model", "column"])
    rows = paper[["model", "column"]].merge(best, how="left")
    return rows.assign(profile=rows.profile.where(rows.runs > 0), planned=[len(entry.seeds) for entry in full])


def best_of(rows: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """One row for each key: at the published recipe if there is one, and then that with the most runs."""
    return rows.sort_values(["whole", "runs"], ascending=False, kind="stable").drop_duplicates(key)
