"""The verdicts on synthetic ZINC. No recipe was published, so orderings and trends are judged, and scores are not."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from .. import plans
from ..datasets.zinc import FUNCTIONS, additive_error
from ..plans import Plan
from ..plans.mixing import MODELS
from ..plans.plan import Entry
from ..runs import read_cell
from . import judging, results, verdicts
from .judging import REDUCED, Claim, Part
from .verdicts import Sample

DREW = MODELS["drew_gcn"]
LOCAL = [title for title in MODELS.values() if title != DREW]
METRIC = "relative_mae"
DREW_ALLOWANCE = 1.25  # by which its error may grow from the nearest pairs to the farthest


def _entries(plan: Plan, table: str) -> list[Entry]:
    return [entry for entry in plan.entries if entry.protocol == table]


def learning_curves(plan: Plan) -> pd.DataFrame:
    """Validation error by epoch, for each model and percentile of commute time."""
    return results.learning_curves(_entries(plan, "quantile"), plan.request.out)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    ours = results.best_available(
        lambda profile: _entries(plans.zinc_mixing(profile=profile), "mixing"),
        functools.partial(results.summary, out=out),
    )
    rows = judging.judged(results.published("zinc_mixing"), ours, comparable=False)
    return rows.assign(protocol="our training recipe")


def _errors(out: Path) -> pd.DataFrame:
    """A row a run: profile, table, model, column, error."""
    rows = [
        (profile, entry.protocol, entry.model, entry.column, record["scores"][METRIC])
        for profile in ("paper", "quick")
        for entry in plans.zinc_mixing(profile=profile).entries
        for record in read_cell(out, entry.cell).values()
    ]
    return pd.DataFrame(rows, columns=["profile", "table", "model", "column", "error"])


def _parts(runs: pd.DataFrame, by: str, places: str | None, test: Callable[[pd.DataFrame], Part]) -> list[Part]:
    """`test` each group's runs at the full budget or, if those are not at two `places`, at the reduced one."""
    parts = []
    for _, group in runs.groupby(by, sort=False):
        for profile, unjudged in (("paper", ""), ("quick", REDUCED)):
            chosen = group[group.profile == profile]
            if chosen[places].nunique() > 1 if places else len(chosen):
                parts.append(test(chosen)._replace(unjudged=unjudged))
                break
    return parts


def _listed(runs: pd.DataFrame, by: str, form: str, tau: float) -> str:
    means = runs.groupby(by, sort=False).error.mean()
    each = ", ".join(form.format(place=place, error=f"{error:.4f}") for place, error in means.items())
    return f"{each} (τ = {tau:+.2f} over {len(runs)} runs)"


def _trend(runs: pd.DataFrame, table: str, models: Collection[str], sign: int, growth: float = 1) -> tuple[str, str]:
    """Whether each model's error rises (`sign` +1) or falls (−1), once divided by `growth` over 100 percentiles."""

    def test(chosen: pd.DataFrame) -> Part:
        places = chosen.column.map(list(FUNCTIONS).index if table == "mixing" else int)
        finding, tau = verdicts.rises(list(places), list(sign * chosen.error / growth ** (places / 100)))
        return Part(f"{chosen.model.iloc[0]} {_listed(chosen, 'column', '{error} at {place}', sign * tau)}", finding)

    chosen = runs[(runs.table == table) & runs.model.isin(models)]
    return judging.claim(_parts(chosen, "model", "column", test), len(models))


def _ordering(runs: pd.DataFrame) -> tuple[str, str]:
    theirs = results.published("zinc_mixing")[["model", "column", "published"]]

    def test(chosen: pd.DataFrame) -> Part:
        chosen = chosen.sort_values("published")
        finding, tau = verdicts.rises(list(chosen.published), list(chosen.error))
        return Part(f"on {chosen.column.iloc[0]}, {_listed(chosen, 'model', '{place} {error}', tau)}", finding)

    parts = _parts(runs[runs.table == "mixing"].merge(theirs), "column", "model", test)
    verdict, evidence = judging.claim(parts, len(FUNCTIONS))
    return verdict, evidence + " Models are listed from the lowest published error." * bool(parts)


def _under_the_line(runs: pd.DataFrame, line: float) -> tuple[str, str]:
    def test(chosen: pd.DataFrame) -> Part:
        ours = Sample.of(chosen.error.mean(), chosen.error.std(), len(chosen))
        return Part(f"{chosen.model.iloc[0]} {ours.mean:.4f}", verdicts.leads(ours, Sample.exact(line), METRIC))

    nearest = runs[(runs.table == "quantile") & (runs.column == "0")]
    return judging.claim(_parts(nearest, "model", None, test), len(MODELS))


def claims(out: Path) -> list[Claim]:
    runs, line = _errors(out), additive_error("tanh")
    verdict, evidence = _trend(runs, "quantile", [DREW], -1, DREW_ALLOWANCE)
    return [
        ("The models' errors follow the order of the mixing table", *_ordering(runs)),
        (
            f"On the nearest pairs every model beats the additive line, {line:.3f} (our check)",
            *_under_the_line(runs, line),
        ),
        ("Error rises with the percentile of commute time", *_trend(runs, "quantile", LOCAL, 1)),
        ("Error falls with depth", *_trend(runs, "depth", LOCAL, -1)),
        ("Error rises with the mixing required", *_trend(runs, "mixing", LOCAL, 1)),
        (
            "DRew's error rises by under a quarter with commute time (our question)",
            verdict,
            evidence + " Here τ is taken after a steady rise by a quarter is divided out." * ("τ" in evidence),
        ),
    ]
