"""Records and published numbers as tidy frames."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .. import datasets
from ..locations import PUBLISHED, REFERENCE
from ..plans import Plan
from ..plans.plan import Entry
from ..runs import read_cell

OURS, THEIRS, KEPT = "this run", "published", "reference"


def published(notebook: str | None = None) -> pd.DataFrame:
    """The papers' numbers: notebook, table, dataset, model, metric, published, published_std."""
    files = sorted(PUBLISHED.glob("*.csv"))
    numbers = pd.concat(pd.read_csv(file, dtype={"table": str}) for file in files).fillna({"model": ""})
    return numbers if notebook is None else numbers[numbers.notebook == notebook]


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


def summary(entries: Iterable[Entry], out: Path, score: str, scale: float = 100) -> pd.DataFrame:
    """A row an entry: model, dataset, mean, std, runs, and a note that says why if there is no run."""
    rows = []
    for entry in entries:
        name = entry.cell.dataset
        values = scale * pd.Series([r["scores"][score] for r in read_cell(out, entry.cell).values()], dtype=float)
        note = "" if len(values) else "no data" if datasets.missing_files(name) else "not run"
        rows.append((entry.model, name, values.mean(), values.std(), len(values), note))
    return pd.DataFrame(rows, columns=["model", "dataset", "mean", "std", "runs", "note"])


def sources(plan: Plan) -> dict[str, Path]:
    """Whose records a report shows: its own and, on real data, the project's beside them."""
    if plan.request.out.resolve() == REFERENCE.resolve():
        return {KEPT: REFERENCE}
    return ({} if plan.request.profile == "demo" else {KEPT: REFERENCE}) | {OURS: plan.request.out}


def side_by_side(plan: Plan, frames: dict[str, pd.DataFrame], theirs: pd.DataFrame | None = None) -> pd.DataFrame:
    """Stack a `summary` from each of `sources`, under the published numbers unless this is a demo."""
    *others, own = (frame.assign(source=source) for source, frame in frames.items())
    parts = [frame[frame.runs > 0] for frame in others]
    if theirs is not None and plan.request.profile != "demo":
        theirs = theirs.rename(columns={"published": "mean", "published_std": "std"})
        parts.insert(0, theirs[["model", "dataset", "mean", "std"]].assign(source=THEIRS))
    stacked = pd.concat([*parts, own], ignore_index=True)
    rank = stacked.model.map({model: i for i, model in enumerate(own.model.unique())}).dropna()
    ordered = stacked.loc[rank.sort_values(kind="stable").index].astype({"runs": "Int64"})
    ordered["dataset"] = pd.Categorical(ordered.dataset, own.dataset.unique())
    return ordered[["model", "source", "dataset", "mean", "std", "runs", "note"]].reset_index(drop=True)
