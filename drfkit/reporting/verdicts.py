"""The rule that turns our numbers and theirs into verdicts. It was fixed before the full runs ended."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

RULE = """\
**A score** is judged if it was run at the published recipe, however few its seeds. The *gap* is our mean less theirs.
The *margin* is half the gap's 90% t interval, as in a test of equivalence, so fewer seeds widen it. Neither side's
deviation is taken below the pooled one, so the published deviation stands in where we have a single run. *A gap that
matters* is about what separates two families of methods in these tables: 2 points of accuracy or ROC-AUC, 0.025 of AP
or F1, 0.01 of MRR, 5% of the error on Peptides-struct, 10% of an error on QM9, or the published deviation if that is
larger. Where neither side has a deviation, the gap that matters stands in for it.

- `reproduced`: the gap and the margin together are within a gap that matters.
- `better`, `worse`: by the metric's direction, the gap exceeds both the margin and a gap that matters.
- `inconclusive`: the margin is too wide to say either. Times read so too, since theirs come from other hardware, and
  so do scores whose recipe was not published.
- `reduced budget`: the recipe was shortened, so the gap is shown but not judged.
- `not run`: there is no current record or, for a time, none on the table's hardware.
  `no data`: nor are the raw files present.

**A count** is `reproduced` if it agrees to the last published digit, and otherwise `differs`.

**A claim** `holds` if all its parts were run at full budget and speak for it, `fails` if one of them speaks against it,
and is otherwise `open`. A claim about most of its parts needs a majority either way.

- A score speaks for its claim if it is `reproduced` or `better`, and against it if it is `worse`.
- A lead speaks for or against only beyond its 95% t interval. Models that share their splits are paired by seed, under
  the sound protocol, and need two seeds. Other models are compared as scores are: with one run each, their published
  deviations stand in, or else a gap that matters (25% of an error on ZINC, 10% of a cost, 0.05 of MAD).
  The best of several rivals is picked by its test score, which favours it.
- A trend or an ordering speaks for or against if Kendall's rank correlation over all its runs is significant at 5% in
  that direction. It needs three places, and with one run at each, four.
- A quoted range speaks for its claim if ours lies within 0.05 of it, and otherwise against."""

ABSOLUTE_GAPS = {"accuracy": 2.0, "roc_auc": 2.0, "ap": 0.025, "f1": 0.025, "mrr_raw": 0.01, "mad": 0.05}
RELATIVE_GAPS = {"mae": 0.05, "mae_over_chemical_accuracy": 0.10, "relative_mae": 0.25, "cost": 0.10}  # lower is better
SCORE_CONFIDENCE, LEAD_CONFIDENCE = 0.90, 0.95
TREND_LEVEL = 0.05
RANGE_SLACK = 0.05

Finding = bool | None  # one part of a claim: for it, against it, or undecided


class Sample(NamedTuple):
    """The mean of some runs, and a deviation with its degrees of freedom, which are 0 if it is unknown."""

    mean: float
    runs: int
    deviation: float = 0.0
    freedom: int = 0

    @classmethod
    def of(cls, mean: float, deviation: float, runs: int) -> Sample:
        return cls(mean, runs) if runs < 2 or math.isnan(deviation) else cls(mean, runs, deviation, runs - 1)

    @classmethod
    def exact(cls, value: float) -> Sample:
        """A known level, as if from endless runs."""
        return cls(value, sys.maxsize)

    def or_deviation_of(self, published: Sample) -> Sample:
        return self if self.freedom else self._replace(deviation=published.deviation, freedom=published.freedom)


def direction(metric: str) -> int:
    """+1 if higher is better, −1 if lower is."""
    if metric not in ABSOLUTE_GAPS | RELATIVE_GAPS:
        raise ValueError(f"metric must be one of {', '.join(ABSOLUTE_GAPS | RELATIVE_GAPS)}, got {metric!r}")
    return 1 if metric in ABSOLUTE_GAPS else -1


def gap_that_matters(metric: str, reference: Sample) -> float:
    least = ABSOLUTE_GAPS[metric] if direction(metric) > 0 else RELATIVE_GAPS[metric] * abs(reference.mean)
    return max(least, reference.deviation)


def margin(ours: Sample, reference: Sample, metric: str, confidence: float = SCORE_CONFIDENCE) -> float:
    """Half the t interval of the difference in means: t · sqrt(Σ max(s², pooled s²) / runs) over the two sides."""
    sides, freedom, quantile = (ours, reference), ours.freedom + reference.freedom, (1 + confidence) / 2
    if freedom:
        pooled, factor = (
            sum(side.freedom * side.deviation**2 for side in sides) / freedom,
            stats.t(freedom).ppf(quantile),
        )
    else:
        pooled, factor = gap_that_matters(metric, reference) ** 2, stats.norm.ppf(quantile)
    return float(factor * math.sqrt(sum(max(side.deviation**2, pooled) / side.runs for side in sides)))


def of_score(ours: Sample, published: Sample, metric: str) -> str:
    """The verdict on runs at the published recipe. Accuracy and ROC-AUC are in points."""
    gain = direction(metric) * (ours.mean - published.mean)
    width, matters = margin(ours, published, metric), gap_that_matters(metric, published)
    if abs(gain) + width <= matters:
        return "reproduced"
    if abs(gain) > max(width, matters):
        return "better" if gain > 0 else "worse"
    return "inconclusive"


def of_count(ours: float, published: float, decimals: int) -> str:
    return "reproduced" if round(ours, decimals) == published else "differs"


def reaches(verdict: str) -> Finding:
    """What the verdict on a score or count says of the claim that it is reached."""
    return {"reproduced": True, "better": True, "worse": False, "differs": False}.get(verdict)


def beyond(lead: float, interval: float) -> Finding:
    """Whether a lead is outside its interval, and on which side. An interval of NaN decides nothing."""
    return bool(lead > 0) if abs(lead) > interval else None


def leads(model: Sample, rival: Sample, metric: str) -> Finding:
    """Whether `model` is better than `rival`, from runs that are not paired."""
    return beyond(direction(metric) * (model.mean - rival.mean), margin(model, rival, metric, LEAD_CONFIDENCE))


def paired_difference(a: pd.Series, b: pd.Series) -> tuple[float, float, int]:
    """Mean of a − b over the seeds that both have, the half-width of its 95% t interval, and their number."""
    gaps = (a - b).dropna()
    if len(gaps) < 2:
        return gaps.mean(), np.nan, len(gaps)
    return gaps.mean(), stats.t.ppf((1 + LEAD_CONFIDENCE) / 2, len(gaps) - 1) * gaps.sem(), len(gaps)


def rises(places: Sequence[float], values: Sequence[float]) -> tuple[Finding, float]:
    """Whether the values, one for each run, rise with their places, and Kendall's τ."""
    if len(set(places)) < 2 or len(set(values)) < 2:
        return None, math.nan
    tau, two_sided = stats.kendalltau(places, values)
    decided = len(set(places)) >= 3 and two_sided / 2 <= TREND_LEVEL
    return bool(tau > 0) if decided else None, float(tau)


def within(ours: tuple[float, float], quoted: tuple[float, float]) -> bool:
    """Whether our range (low, high) lies in the quoted one, give or take the slack."""
    return bool(quoted[0] - RANGE_SLACK <= ours[0] and ours[1] <= quoted[1] + RANGE_SLACK)


def of_claim(findings: Iterable[Finding], parts: int, most: bool = False) -> str:
    """The verdict on a claim about all of its `parts`, or `most` of them, from the findings at full budget."""
    decided = [bool(finding) for finding in findings if finding is not None]
    needed = parts // 2 + 1 if most else parts
    if decided.count(False) > parts - needed:
        return "fails"
    return "holds" if decided.count(True) >= max(needed, 1) else "open"
