"""The rule that turns our number and theirs into a verdict, and the interval behind a claim of "better"."""

import math

import numpy as np
import pandas as pd
from scipy import stats

RULE = """\
- `reproduced`: our mean is within the margin of theirs. The margin is two standard errors of the difference, and at
  least one point. A count or ratio must agree to the last published digit.
- `higher`, `lower`: our mean is outside the margin.
- `reduced budget`: we ran less than the published protocol, so the gap is shown but not judged.
- `not run`: there is no current record. `no data`: nor are the raw files present."""


def judge_mean(ours: float, ours_std: float, runs: int, theirs: float, theirs_std: float, their_runs: int) -> str:
    margin = max(1.0, 2 * math.sqrt(ours_std**2 / runs + theirs_std**2 / their_runs))
    return "reproduced" if abs(ours - theirs) <= margin else "higher" if ours > theirs else "lower"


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
