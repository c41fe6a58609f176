"""DRew against depth, and the verdicts on the slides' claims about it."""

from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from ..plans.drew_depth import COSTS, MODELS
from ..plans.plan import Entry
from . import judging, results, times, verdicts
from .judging import REDUCED, Claim, Part
from .sweeps import sweep
from .verdicts import Sample


def _costs(plan: Plan) -> list[Entry]:
    return [entry for entry in plan.entries if entry.protocol == "cost"]


def step_times(plan: Plan) -> tuple[pd.DataFrame, str]:
    """A `sweep` of this run's seconds a step on one kind of hardware, and a sentence that names it."""
    hardware = times.commonest_hardware(_costs(plan), [plan.request.out])
    rows = times.summary(_costs(plan), plan.request.out, hardware, "step_seconds")
    return rows, f"Timed on {hardware}." if hardware else "Not timed: no record names its hardware."


def step_time_table(plan: Plan) -> tuple[pd.DataFrame, pd.DataFrame]:
    return times.table(plan, _costs(plan), 3, score="step_seconds", axis="layers")


def _at_greatest_depth(rows: pd.DataFrame, pair: tuple[str, str], metric: str, label: str) -> list[Part]:
    """Whether the first model is ahead at the last place where both ran. Only the sweep's last place is judged."""
    both = rows[rows.model.isin(pair)].groupby("column", sort=False).filter(lambda place: (place.runs > 0).all())
    if both.empty:
        return []
    place = both.column.iloc[-1]
    samples = {row.model: Sample.of(row.mean, row.std, row.runs) for row in both[both.column == place].itertuples()}
    first, second = (samples[model] for model in pair)
    text = f"{label} {place}, {first.mean:.4g} for {pair[0]} and {second.mean:.4g} for {pair[1]}"
    return [Part(text, verdicts.leads(first, second, metric), "" if place == rows.column.iloc[-1] else REDUCED)]


def claims(out: Path) -> list[Claim]:
    paper, quick = (plans.drew_depth(profile=profile, out=out) for profile in ("paper", "quick"))

    def delay_against(rival: str, table: str, metric: str, label: str, scale: float = 1) -> tuple[str, str]:
        def parts(plan: Plan) -> list[Part]:
            rows = results.summary([entry for entry in plan.entries if entry.protocol == table], out, metric, scale)
            return _at_greatest_depth(rows, (MODELS["drew_nu1"], MODELS[rival]), metric, label)

        return judging.claim(parts(paper) or [part._replace(unjudged=REDUCED) for part in parts(quick)], 1)

    (seconds, hardware), (dynamic, static) = step_times(paper), COSTS
    costs = _at_greatest_depth(seconds, (dynamic, static), "cost", "seconds a step at depth")
    costs += _at_greatest_depth(sweep(paper, "cost", "megabytes"), (dynamic, static), "cost", "megabytes at depth")
    verdict, evidence = judging.claim(costs, 2)
    return [
        ("With delay, a deep DRew beats a deep GCN", *delay_against("gcn", "depth", "ap", "AP at depth")),
        ("Delay lessens over-smoothing", *delay_against("drew", "depth", "mad", "MAD at depth")),
        (
            "DRew relieves over-squashing (on RingTransfer, which the slides do not show)",
            *delay_against("gcn", "ring", "accuracy", "accuracy in % on a ring of", 100),
        ),
        ("DRew costs less than static rewiring", verdict, f"{evidence} {hardware}" if costs else evidence),
    ]
