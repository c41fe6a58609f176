"""The verdicts on synthetic ZINC."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .. import plans
from ..datasets.zinc import additive_error
from ..plans.mixing import MODELS
from ..plans.plan import Entry
from . import old_verdicts as verdicts
from . import results

DREW = MODELS["drew_gcn"]


def _best(out: Path, table: str) -> pd.DataFrame:
    def entries(profile: str) -> list[Entry]:
        return [entry for entry in plans.zinc_mixing(profile=profile).entries if entry.protocol == table]

    return results.best_available(entries, out)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    return verdicts.judged(results.published("zinc_mixing"), _best(out, "mixing")).assign(
        protocol="our training recipe"
    )


def _trend(rows: pd.DataFrame, claim: str, holds: Callable[[float, float], bool]) -> tuple[str, str, str]:
    """Compare each model's error at the first and last place that it ran, within one profile."""
    found = []
    for (model, _), own in rows[rows.runs > 0].groupby(["model", "profile"], sort=False):
        if len(own) > 1:
            (_, first), *_, (_, last) = own.iterrows()
            text = f"{model} {first['mean']:.3f} at {first.column}, {last['mean']:.3f} at {last.column}."
            found.append((holds(first["mean"], last["mean"]), rows.whole[rows.model == model].all(), text))
    return claim, *verdicts.of_comparisons(found, rows.model.nunique())


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    quantile, depth, mixing = (_best(out, table) for table in ("quantile", "depth", "mixing"))
    rows, line = scoreboard_rows(out), additive_error("tanh")
    easiest = quantile[(quantile.column == "0") & (quantile.runs > 0)]
    beats = [(row.mean < line, row.whole, f"{row.model} {row.mean:.3f}.") for row in easiest.itertuples()]
    return [
        ("The errors are those of the mixing table", *verdicts.of_errors(rows)),
        (
            f"On the nearest pairs every model beats the additive line, {line:.3f} (our check)",
            *verdicts.of_comparisons(beats, len(MODELS)),
        ),
        _trend(quantile[quantile.model != DREW], "Error rises with the percentile of commute time", lambda a, b: b > a),
        _trend(depth[depth.model != DREW], "Error falls with depth", lambda a, b: b < a),
        _trend(mixing[mixing.model != DREW], "Error rises with the mixing required", lambda a, b: b > a),
        _trend(
            quantile[quantile.model == DREW],
            "DRew undoes that: its error rises by under a quarter (our question)",
            lambda a, b: b < 1.25 * a,
        ),
    ]
