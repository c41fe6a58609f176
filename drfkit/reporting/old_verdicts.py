"""The rule that turns our number and theirs into a verdict, and the interval behind a claim of "better"."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

RULE = """\
- `reproduced`: our mean is within the margin of theirs. The margin is two standard errors of the difference, and at
  least one point of accuracy or ROC-AUC, or 1% of any other published score. A count or ratio must agree to the last
  published digit.
- `higher`, `lower`: our mean is outside the margin. For an error, higher is worse. A claim reads `lower` if it
  fails under the published protocol.
- `reduced budget`: we ran less than the published protocol, so the gap is shown but not judged. Times read
  so too, since they come from other hardware.
- `not run`: there is no current record. `no data`: nor are the raw files present.

A lead is judged under the sound protocol. Where a model is set against the best of several rivals, that rival is
picked by its test score, which favours it."""
OTHER_HARDWARE = "a run's time on our hardware, against a V100"


def _judge(row: pd.Series) -> str:
    if row.note or not row.whole or row.metric in ("seconds", "hours"):
        return row.note or "reduced budget"
    error = math.sqrt(row.ours_std**2 / row.runs + np.nan_to_num(row.published_std) ** 2 / row.planned)
    margin = max(2 * error, 1 if row.metric in ("accuracy", "roc_auc") else row.published / 100)
    return (
        "reproduced" if abs(row.ours - row.published) <= margin else "higher" if row.ours > row.published else "lower"
    )


def judged(published: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Each published number with ours, from `results.best_available`, and the verdict."""
    rows = published.merge(ours.rename(columns={"mean": "ours", "std": "ours_std"}), on=["column", "model"], how="left")
    rows = rows.fillna({"note": "not run", "runs": 0})
    return rows.assign(verdict=rows.apply(_judge, axis=1))


def of_comparisons(made: Sequence[tuple[bool, bool, str]], expected: int) -> tuple[str, str]:
    """A claim's verdict and evidence, from (holds, under the published protocol, in words) for each comparison made."""
    if not made:
        return "not run", ""
    judged = [holds for holds, whole, _ in made if whole]
    verdict = "lower" if not all(judged) else "reproduced" if len(judged) == expected else "reduced budget"
    tally = f"Holds in {sum(holds for holds, _, _ in made)} of {len(made)}. " * (len(made) > 1)
    return verdict, tally + " ".join(text for _, _, text in made)


def span(values: pd.Series, decimals: int = 1) -> str:
    return f"{values.min():.{decimals}f} to {values.max():.{decimals}f}"


def of_errors(rows: pd.DataFrame) -> tuple[str, str]:
    """The verdict and evidence of "it reaches its published errors", from its scoreboard rows."""
    ratios = (rows.ours / rows.published).dropna()
    evidence = f"In the {len(ratios)} of {len(rows)} cells that ran, our error is {span(ratios)} times theirs."
    return overall(rows.verdict), evidence if len(ratios) else ""


def judge_exact(ours: float, theirs: float, decimals: int) -> str:
    return "reproduced" if round(ours, decimals) == theirs else "higher" if ours > theirs else "lower"


def overall(verdicts: pd.Series) -> str:
    """The verdict of a claim that rests on several numbers: the least favourable one that was judged."""
    present = set(verdicts)
    if present <= {"not run", "no data"}:
        return "no data" if present == {"no data"} else "not run"
    if judged := [verdict for verdict in ("lower", "higher") if verdict in present]:
        return judged[0]
    return "reproduced" if present == {"reproduced"} else "reduced budget"


def paired_difference(a: pd.Series, b: pd.Series) -> tuple[float, float, int]:
    """Mean of a − b over the seeds that both have, the half-width of its 95% t interval, and their number."""
    gaps = (a - b).dropna()
    if len(gaps) < 2:
        return gaps.mean(), np.nan, len(gaps)
    return gaps.mean(), stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem(), len(gaps)
