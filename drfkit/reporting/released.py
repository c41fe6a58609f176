"""DRew's published numbers belong to the rows as released. The paper's version stands beside them, unjudged."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from ..plans.drew_cells import RELEASED, published_rows
from . import judging, results, verdicts
from .judging import REDUCED, Part
from .verdicts import Sample

AS_RELEASED = " as released"
AS_DESCRIBED = "Not judged, as the paper describes it and not as released"
AGAINST_PUBLISHED = "Not judged, since the rival's score is the published one"


class Runs(NamedTuple):
    """A `results.summary` at one budget, and why that is not judged, if it is not."""

    summary: pd.DataFrame
    unjudged: str = ""


def _released_titles(notebook: str) -> dict[str, str]:
    return {title.removesuffix(RELEASED): title for title in published_rows(notebook) if title.endswith(RELEASED)}


def published(notebook: str, table: str | None = None) -> pd.DataFrame:
    """`results.published`, under the titles of the rows that each number is judged against."""
    numbers = results.published(notebook, table)
    return numbers.assign(model=numbers.model.replace(_released_titles(notebook)))


def judged(notebook: str, ours: pd.DataFrame) -> pd.DataFrame:
    """Scoreboard rows under the published titles, from `results.best_available` with a `protocol`."""
    rows, described = judging.judged(published(notebook), ours), ours[ours.runs > 0]
    beside = described[["column"]].assign(
        model=described.model + RELEASED,
        paper_version=described["mean"],
        paper_version_budget=described.whole.map({True: "full", False: "reduced"}),
    )
    rows = rows.merge(beside, on=["column", "model"], how="left")
    protocols = rows.protocol.mask(rows.model.str.endswith(RELEASED), rows.protocol + f",{AS_RELEASED}")
    return rows.assign(model=rows.model.str.removesuffix(RELEASED), protocol=protocols)


def reach_parts(rows: pd.DataFrame, places: pd.Series, decimals: int) -> list[Part]:
    """The parts of "it reaches its published scores". The paper's version is shown if it ran in full, or ran alone."""

    def text(row: Any, ours: float, version: str = "") -> str:
        return f"{row.place}, {row.model}{version} {ours:.{decimals}f} against {row.published:.{decimals}f}"

    rows = rows.assign(place=places)
    parts = judging.score_parts(rows, lambda row: text(row, row.ours, AS_RELEASED * (AS_RELEASED in row.protocol)))
    for row in rows[rows.paper_version.notna()].itertuples():
        if row.paper_version_budget == "full":
            parts.append(Part(text(row, row.paper_version), unjudged=AS_DESCRIBED))
        elif not row.runs:
            parts.append(Part(text(row, row.paper_version), unjudged=f"{REDUCED} and as the paper describes it"))
    return parts


def _versions(budgets: Iterable[Runs], notebook: str) -> Iterator[Runs]:
    """Each budget as released, then as described, with both under the published titles."""
    titles = _released_titles(notebook)
    for summary, unjudged in budgets:
        as_released = summary[~summary.model.isin(titles)]
        yield Runs(as_released.assign(model=as_released.model.str.removesuffix(RELEASED)), unjudged)
        reason = f"{unjudged} and as the paper describes it" if unjudged else AS_DESCRIBED
        yield Runs(summary[~summary.model.isin(titles.values())], reason)


def contest(
    place: str,
    rows: pd.DataFrame,
    budgets: Iterable[Runs],
    models: Collection[str],
    rivals: Collection[str],
    decimals: int,
) -> list[Part]:
    """The best of `models` against the best of `rivals`, at the first of the budgets where one of the models ran.

    `rows` are the scoreboard's for one column. A win counts once every rival has run, and a loss once every model has.
    Where no rival has run at that budget, their published scores stand in, as on the slides, and nothing is judged.
    """
    notebook, column, metric = rows[["notebook", "column", "metric"]].iloc[0]
    theirs = {row.model: judging.published_sample(row) for row in rows.itertuples()}

    def best(samples: dict[str, Sample]) -> tuple[str, Sample]:
        return max(samples.items(), key=lambda item: verdicts.direction(metric) * item[1].mean)

    for summary, unjudged in _versions(budgets, notebook):
        ran = summary[(summary.column == column) & (summary.runs > 0) & summary.model.isin([*models, *rivals])]
        ours = {
            row.model: Sample.of(row.mean, row.std, row.runs).or_deviation_of(theirs[row.model])
            for row in ran.itertuples()
        }
        first, second = ({name: ours[name] for name in side if name in ours} for side in (models, rivals))
        if not first:
            continue
        (name, model), (rival_name, rival) = best(first), best(second or {name: theirs[name] for name in rivals})
        text = f"{place}, {name} {model.mean:.{decimals}f} and {rival_name} {rival.mean:.{decimals}f}"
        if not second:
            return [Part(f"{text} as published", unjudged=unjudged or AGAINST_PUBLISHED)]
        finding = verdicts.leads(model, rival, metric)
        missing = [other for other in (rivals if finding else models) if other not in ours]
        if finding is not None and missing and not unjudged:
            return [Part(f"{text}, but {', '.join(missing)} not run")]
        return [Part(text, finding, unjudged)]
    return []
