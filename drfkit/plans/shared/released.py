"""DRew's published numbers belong to the rows as released. The paper's version stands beside them, unjudged."""

import functools
import math
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ...reporting import judging, summary, verdicts
from ...reporting.comparison import REDUCED_MARK
from ...reporting.judging import REDUCED, Part
from ...reporting.verdicts import Sample
from ...runs import Request, best_budget

RELEASED = " (released)"
AS_RELEASED = " as released"
AS_DESCRIBED = "Not judged, as the paper describes it and not as released"
AGAINST_PUBLISHED = "Not judged, since the rival's score is the published one"


@functools.cache
def published_settings(module_file: str) -> dict[str, Any]:
    """From the TOML file beside an experiment's module."""
    return tomllib.loads(Path(module_file).with_suffix(".toml").read_text(encoding="utf-8"))


def published_rows(module_file: str) -> dict[str, dict[str, Any]]:
    """Each row by its title. Where the released program departs from the paper, a row as released follows it."""
    rows = {}
    for title, row in published_settings(module_file)["rows"].items():
        rows[title] = {key: value for key, value in row.items() if key != "released"}
        if "released" in row:
            rows[title + RELEASED] = row | row["released"] | {"name": f"{row['name']}_released", "stands_for": title}
    return rows


def usual_models(request: Request, rows: dict[str, dict[str, Any]]) -> list[str]:
    """The rows as released are there to be judged, so only `paper` runs them unasked."""
    return [row["name"] for row in rows.values() if request.profile == "paper" or "released" not in row]


def judged(published: pd.DataFrame, runs: pd.DataFrame, columns: str) -> pd.DataFrame:
    """`judging.judged` under the published titles, with the `protocol` of the runs and the paper's version."""
    best = best_budget(runs)
    protocols = best.drop_duplicates("entry")[["model", columns, "protocol"]]
    rows, described = judging.judged(published, runs, columns), summary(best, ["model", columns]).query("runs > 0")
    beside = described[[columns]].assign(
        stands_for=described.model,
        paper_version=described["mean"],
        paper_version_budget=described.whole.map({True: "full", False: "reduced"}),
    )
    rows = rows.merge(protocols, "left").merge(beside, "left")
    released = rows.stands_for != ""
    return rows.assign(
        model=rows.model.mask(released, rows.stands_for),
        protocol=rows.protocol.mask(released, rows.protocol + f",{AS_RELEASED}"),
    )


def reach_parts(rows: pd.DataFrame, places: pd.Series, decimals: int) -> list[Part]:
    """The parts of "it reaches its published scores". The paper's version is shown if it ran in full, or ran alone."""

    def text(row: Any, ours: float, version: str = "") -> str:
        return f"{row.place}, {row.model}{version} {ours:.{decimals}f} against {row.published:.{decimals}f}"

    rows = rows.assign(place=places)
    parts = judging.score_parts(rows, lambda row: text(row, row.ours, AS_RELEASED * bool(row.stands_for)))
    for row in rows[rows.paper_version.notna()].itertuples():
        if row.paper_version_budget == "full":
            parts.append(Part(text(row, row.paper_version), unjudged=AS_DESCRIBED))
        elif not row.runs:
            parts.append(Part(text(row, row.paper_version), unjudged=f"{REDUCED} and as the paper describes it"))
    return parts


def best_score(row: pd.Series) -> tuple[float, bool]:
    """Of a `judged` row, and whether it ran in full: as released if that did, and else the best budget's."""
    scores = [(row.ours, row.whole), (row.paper_version, row.paper_version_budget == "full")]
    ran = [(score, whole) for score, whole in scores if pd.notna(score)]
    return max(ran, key=lambda pair: bool(pair[1]), default=(math.nan, False))


def in_brief(row: pd.Series, decimals: int) -> str:
    """The `best_score` for a headline."""
    score, whole = best_score(row)
    return "not run" if math.isnan(score) else f"{score:.{decimals}f}" + REDUCED_MARK * (not whole)


def _versions(runs: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str]]:
    """The `summary` of each budget as released and then as described, with why it is not judged, if it is not."""
    described = set(runs.stands_for)
    every = summary(runs, ["budget", "protocol", "model"])
    for _, rows in every[every.runs > 0].groupby(["budget", "protocol"], sort=False):
        unjudged = "" if rows.whole.all() else REDUCED
        as_released = rows[~rows.model.isin(described)]
        yield as_released.assign(model=as_released.model.str.removesuffix(RELEASED)), unjudged
        yield rows[rows.stands_for == ""], f"{unjudged} and as the paper describes it" if unjudged else AS_DESCRIBED


def contest(
    place: str,
    numbers: pd.DataFrame,
    runs: pd.DataFrame,
    models: Collection[str],
    rivals: Collection[str],
    decimals: int,
) -> list[Part]:
    """The best of `models` against the best of `rivals`, at the largest budget at which one of the models ran.

    `numbers` and `runs` are of one data set or target. A win counts once every rival has run, and a loss once every
    model has. Where no rival has run at that budget, their published scores stand in, and nothing is judged.
    """
    metric, theirs = numbers.metric.iloc[0], {row.model: judging.published_sample(row) for row in numbers.itertuples()}

    def best(samples: dict[str, Sample]) -> tuple[str, Sample]:
        return max(samples.items(), key=lambda item: verdicts.direction(metric) * item[1].mean)

    for rows, unjudged in _versions(runs) if (runs.note == "").any() else ():
        ours = {
            row.model: Sample.of(row.mean, row.std, row.runs).or_deviation_of(theirs[row.model])
            for row in rows[rows.model.isin([*models, *rivals])].itertuples()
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
