"""The comparison table: our scores, with the project's and the published ones beneath them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from .. import datasets
from .results import summary, under_our_titles
from .tables import Table

OURS, KEPT, THEIRS = "this run", "drfkit", "published"
REDUCED_MARK = "†"


class Layout(NamedTuple):
    columns: str
    value: str
    scale: float
    decimals: int


def _title(column: Any) -> str:
    return f"{column:g}" if isinstance(column, float) else datasets.title(str(column))


def _text(cell: Any, decimals: int, mark_reduced: bool) -> str:
    """Mean ± deviation (runs)."""
    if pd.isna(cell.mean):
        return cell.note or "no score"
    text = f"{cell.mean:.{decimals}f}" + ("" if pd.isna(cell.std) else f" ± {cell.std:.{decimals}f}")
    return text if cell.source == THEIRS else f"{text} ({cell.runs})" + REDUCED_MARK * (mark_reduced and not cell.whole)


def _left_out(ours: pd.DataFrame, models: list[str], columns: str) -> list[str]:
    """Name the rows and columns in which nothing of ours ran."""
    ran, lines = ours[ours.note == ""], []
    for key, every in (("model", models), (columns, ours[columns].unique())):
        names: dict[str, list[str]] = {}
        for name in (name for name in every if name not in set(ran[key])):
            notes = set(ours.note[ours[key] == name])
            names.setdefault(notes.pop() if len(notes) == 1 else "not run", []).append(_title(name))
        axis = f"{key} " * pd.api.types.is_numeric_dtype(ours[key])
        lines += [f"{note.capitalize()}: {axis}{', '.join(left)}." for note, left in names.items()]
    return lines if len(ran) else [f"{' or '.join(ours.note.unique()).capitalize() or 'Not run'}."]


def comparison(
    sources: Mapping[str, pd.DataFrame],
    layout: Layout,
    published: pd.DataFrame | None,
    budgets: Mapping[str, str],
) -> Table:
    """A row for each model and source, and a column for each value of `columns`. The first source is the report's.

    A user's table holds just the models and columns that they ran, in bold. `budgets` explain a mark on reduced runs.
    """
    columns, value, scale, decimals = layout
    (first, runs), by = next(iter(sources.items())), ["model", columns]
    ours, *others = (summary(rows, by, value, scale).assign(source=source) for source, rows in sources.items())
    parts, ran = [ours, *(rows[rows.runs > 0] for rows in others)], ours[ours.note == ""]
    models = list(ours.model.unique())
    if published is not None:
        theirs = under_our_titles(published, runs).rename(columns={"published": "mean", "published_std": "std"})
        parts.append(theirs[[*by, "mean", "std"]].assign(source=THEIRS))
        models = list(dict.fromkeys([*models, *theirs.model]))
    numbers = pd.concat(parts, ignore_index=True).astype({"runs": "Int64"})
    numbers = numbers.sort_values("model", key=lambda names: names.map(models.index), kind="stable")

    shown = numbers[(numbers.source != first) | numbers.model.isin(ran.model)]
    filled = shown.dropna(subset="mean") if first == KEPT else ran
    places = [place for place in ours[columns].unique() if place in set(filled[columns])]
    shown = shown[shown[columns].isin(places) & shown.model.isin(filled.model)]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for place, cell in zip(shown[columns], shown.itertuples(), strict=True):
        row = rows.setdefault((cell.model, cell.source), {"Model": cell.model, "Source": cell.source})
        row[_title(place)] = _text(cell, decimals, bool(budgets))
    table = pd.DataFrame(rows.values(), columns=["Model", "Source", *map(_title, places)]).fillna("–")

    reduced = shown.budget[(shown.runs > 0).fillna(False) & shown.whole.eq(False)].unique() if budgets else ()
    notes = [f"{REDUCED_MARK} Not the published recipe. " + " ".join(budgets[name] for name in reduced)] * bool(
        len(reduced)
    )
    several = table.Source.nunique() > 1
    return Table(
        table if several else table.drop(columns="Source"),
        numbers[["model", "source", columns, "mean", "std", "runs", "budget", "note"]],
        [*notes, *_left_out(ours, models, columns)],
        list(table.Source == OURS) if several else [],
    )
