"""Synthetic ZINC. No recipe was published, so orderings and trends are judged, and single errors are not."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import pandas as pd

from ..baselines.zinc import width_for
from ..datasets.zinc import FUNCTIONS, additive_error
from ..reporting import judging, verdicts
from ..reporting.comparison import REDUCED_MARK
from ..reporting.judging import REDUCED, Claim, Part
from ..reporting.verdicts import Sample
from ..runs import Cell, Entry, Request, choose, experiment
from .shared.networks import cell_for, checked, seeds_for, zinc_network
from .shared.papers import MIXING
from .shared.rows import RowName, depth_title, rows_for, with_registered

MODELS = {"gcn": "GCN", "gin": "GIN", "sage": "GraphSAGE", "gatedgcn": "GatedGCN", "drew_gcn": "DRew-GCN"}
DREW = MODELS["drew_gcn"]
LOCAL = [title for title in MODELS.values() if title != DREW]
AXES = {"quantile": "percentile", "depth": "layers", "mixing": "target"}  # what each table sweeps
METRIC = "relative_mae"
DREW_ALLOWANCE = 1.25  # by which its error may grow from the nearest pairs to the farthest

# The slides give no training recipe. This one was fixed on validation error at quantile 0, the easiest setting.
RECIPE: dict[str, Any] = {"batch": 32, "lr": 1e-3, "schedule": "cosine", "clip": 1.0}
RECIPE |= {"nu": 1, "function": "tanh", "quantile": 0.8}
EPOCHS = {"demo": 2, "quick": 6, "paper": 100}
DEPTH = {"demo": 3, "quick": 11, "paper": 11}
DEPTHS = {"demo": [2, 3], "quick": [7, 11, 16], "paper": [7, 8, 11, 16, 24, 32]}
PERCENTILES = {"demo": [0, 80], "quick": [0, 40, 80, 100], "paper": list(range(0, 101, 10))}
BUDGETS = {
    "demo": "2 epochs, with about 2,000 parameters.",
    "quick": f"{EPOCHS['quick']} epochs, on a coarse grid.",
    "paper": f"{EPOCHS['paper']} epochs. The published budget is unknown.",
}


def zinc_cell(request: Request, name: RowName, swept: dict[str, Any]) -> Cell:
    """At the recipe, but for the `swept` settings."""
    profile, method = request.profile, name.backbone
    settings = RECIPE | {"layers": DEPTH[profile], "epochs": EPOCHS[profile]} | swept
    dataset, budget = ("demo_regression", 2000) if profile == "demo" else ("zinc", 100_000)
    size = {"hidden": width_for(method, settings["layers"], budget)} if method in MODELS else {"budget": budget}
    return name.cell(cell_for(request, zinc_network, method, dataset, settings | size, swept))


def _entries(request: Request) -> Iterator[Entry]:
    profile, titles = request.profile, with_registered(MODELS, MODELS)
    tables, names = choose("table", request.tables, AXES), rows_for(request, titles)
    grid: list[tuple[str, dict[str, Any]]] = [("quantile", {"quantile": each / 100}) for each in PERCENTILES[profile]]
    grid += [("depth", {"layers": depth}) for depth in DEPTHS[profile]]
    grid += [("mixing", {"function": name}) for name in FUNCTIONS]
    for table, swept in grid:
        for name, chosen in names.items():
            cell, title = zinc_cell(request, name, swept), name.title(titles[name.backbone])
            settings = {"layers": DEPTH[profile]} | swept | cell.settings
            place = {"table": table, "percentile": round(100 * settings["quantile"])}
            place |= {"layers": settings["layers"], "target": settings["function"]}
            title = depth_title(title, name.backbone) if table == "depth" else title
            yield Entry(title, cell, seeds_for(request, {}), place, METRIC, table in tables and chosen)


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    rows = judging.judged(zinc_mixing.published, runs.query("table == 'mixing'"), "target", comparable=False)
    return rows.assign(protocol="our training recipe")


def at_one_budget(runs: pd.DataFrame, by: str, places: str | None = None) -> list[pd.DataFrame]:
    """Each group's runs at the largest budget that has any or, if `places` is named, has them at two of those."""
    chosen = []
    for _, group in runs[runs.note == ""].groupby(by, sort=False):
        budgets = (rows for _, rows in group.groupby("budget", sort=False))
        chosen += [rows for rows in budgets if not places or rows[places].nunique() > 1][:1]
    return chosen


def _claim(statement: str, groups: list[pd.DataFrame], test: Callable[[pd.DataFrame], Part], expected: int) -> Claim:
    parts = (test(rows)._replace(unjudged="" if rows.whole.all() else REDUCED) for rows in groups)
    return judging.claim(statement, parts, expected)


def _listed(runs: pd.DataFrame, by: str, form: str, tau: float) -> str:
    means = runs.groupby(by, sort=False).score.mean()
    each = ", ".join(form.format(place=place, error=f"{error:.4f}") for place, error in means.items())
    return f"{each} (τ = {tau:+z.2f} over {len(runs)} runs)"


def _trend(
    statement: str, runs: pd.DataFrame, table: str, models: Collection[str], sign: int, growth: float = 1
) -> Claim:
    """Whether each model's error rises (`sign` +1) or falls (−1), once divided by `growth` over 100 percentiles."""
    axis = AXES[table]

    def test(rows: pd.DataFrame) -> Part:
        places = rows.target.map(list(FUNCTIONS).index) if axis == "target" else rows[axis]
        finding, tau = verdicts.rises(list(places), list(sign * rows.score / growth ** (places / 100)))
        return Part(f"{rows.model.iloc[0]} {_listed(rows, axis, '{error} at {place}', sign * tau)}", finding)

    groups = at_one_budget(runs[(runs.table == table) & runs.model.isin(models)], "model", axis)
    return _claim(statement, groups, test, len(models))


def _growth(runs: pd.DataFrame, table: str, ends: str) -> str:
    """The factor between each local model's error at the two ends of a sweep."""
    groups = at_one_budget(runs[(runs.table == table) & runs.model.isin(LOCAL)], "model", AXES[table])
    means = [rows.groupby(AXES[table], sort=False).score.mean() for rows in groups]
    mark = REDUCED_MARK * any(not rows.whole.all() for rows in groups)
    return f"{judging.span(pd.Series([row.iloc[-1] / row.iloc[0] for row in means]))} times{mark}, {ends}" * bool(
        groups
    )


def _ordering(runs: pd.DataFrame) -> Claim:
    def test(rows: pd.DataFrame) -> Part:
        rows = rows.sort_values("published")
        finding, tau = verdicts.rises(list(rows.published), list(rows.score))
        return Part(f"on {rows.target.iloc[0]}, {_listed(rows, 'model', '{place} {error}', tau)}", finding)

    beside = runs.query("table == 'mixing'").merge(zinc_mixing.published[["model", "target", "published"]])
    groups = at_one_budget(beside, "target", "model")
    claim = _claim("The models' errors follow the order of the mixing table", groups, test, len(FUNCTIONS))
    return claim.noting("Models are listed from the lowest published error." * bool(groups))


def _under_the_line(runs: pd.DataFrame, line: float) -> Claim:
    def test(rows: pd.DataFrame) -> Part:
        ours = Sample.of(rows.score.mean(), rows.score.std(), len(rows))
        return Part(f"{rows.model.iloc[0]} {ours.mean:.4f}", verdicts.leads(ours, Sample.exact(line), METRIC))

    groups = at_one_budget(runs.query("table == 'quantile' and percentile == 0"), "model")
    statement = f"On the nearest pairs every model beats the additive line, {line:.3f} (our check)"
    return _claim(statement, groups, test, len(MODELS))


def claims(runs: pd.DataFrame) -> list[Claim]:
    theirs = zinc_mixing.published.pivot(index="model", columns="target", values="published")
    statement = "DRew's error rises by under a quarter with commute time (our question)"
    drew = _trend(statement, runs, "quantile", [DREW], -1, DREW_ALLOWANCE)
    return [
        _trend("Error rises with the pair's commute time", runs, "quantile", LOCAL, 1).headline(
            _growth(runs, "quantile", "nearest pair to farthest"), "rises, in a figure"
        ),
        _trend("Error rises with the mixing that the target needs", runs, "mixing", LOCAL, 1).headline(
            _growth(runs, "mixing", "easiest target to hardest"), f"{judging.span(theirs.exp_wide / theirs.tanh)} times"
        ),
        _trend("Error falls with depth", runs, "depth", LOCAL, -1),
        _ordering(runs),
        _under_the_line(runs, additive_error("tanh")),
        drew.noting("Here τ is taken after a steady rise by a quarter is divided out." * ("τ" in drew.evidence[0])),
    ]


@experiment("Synthetic ZINC", budgets=BUDGETS, paper=MIXING, rank=7, claims=claims, numbers=numbers)
def zinc_mixing(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
