"""The verdict rule, on hand-made cases in both directions."""

import itertools
import math

import pandas as pd
import pytest

from drfkit.reporting import verdicts
from drfkit.reporting.verdicts import Sample


def one_run(value):
    return Sample.of(value, math.nan, 1)


@pytest.mark.parametrize(
    ("metric", "published", "ours", "verdict"),
    [
        ("accuracy", (80, 1, 30), (80.5, 1, 30), "reproduced"),
        ("accuracy", (80, 1, 30), (79.5, 1, 3), "reproduced"),
        ("accuracy", (80, 1, 30), (83, 1, 3), "better"),
        ("accuracy", (80, 1, 30), (77, 1, 3), "worse"),
        ("accuracy", (80, 1, 30), (78.2, 1, 30), "inconclusive"),  # a real gap, which may or may not matter
        ("accuracy", (80, 1, 30), (80, 6, 3), "inconclusive"),  # noisy runs earn nothing
        ("accuracy", (80, 1, 30), (76, 6, 3), "inconclusive"),
        ("accuracy", (80, 5, 30), (77.5, 5, 30), "reproduced"),  # within the published deviation
        ("ap", (0.6, 0.002, 3), (0.59, math.nan, 1), "reproduced"),
        ("ap", (0.6, 0.002, 3), (0.63, math.nan, 1), "better"),
        ("ap", (0.6, 0.002, 3), (0.57, math.nan, 1), "worse"),
        ("ap", (0.6, 0.02, 3), (0.57, math.nan, 1), "inconclusive"),
        ("mae", (1, 0.005, 3), (1.02, math.nan, 1), "reproduced"),
        ("mae", (1, 0.005, 3), (0.9, math.nan, 1), "better"),
        ("mae", (1, 0.005, 3), (1.1, math.nan, 1), "worse"),
        ("accuracy", (80, math.nan, 1), (80, math.nan, 1), "inconclusive"),  # no deviation on either side
        ("accuracy", (80, math.nan, 1), (76, math.nan, 1), "inconclusive"),
        ("accuracy", (80, math.nan, 1), (70, math.nan, 1), "worse"),
        ("accuracy", (80, math.nan, 1), (90, math.nan, 1), "better"),
    ],
)
def test_a_score(metric, published, ours, verdict):
    assert verdicts.of_score(Sample.of(*ours), Sample.of(*published), metric) == verdict


def test_the_margin_of_one_run_is_the_published_runs_prediction_interval():
    expected = 2.920 * 0.01 * math.sqrt(1 + 1 / 3)  # t at 95% with two degrees of freedom
    assert verdicts.margin(one_run(0.5), Sample.of(0.6, 0.01, 3), "ap") == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("deviation", [0, 1])
def test_fewer_seeds_widen_the_margin_even_if_they_happen_to_agree(deviation):
    margins = [
        verdicts.margin(Sample.of(80, deviation, runs), Sample.of(80, 1, 5), "accuracy") for runs in range(1, 31)
    ]
    assert all(fewer > more for fewer, more in itertools.pairwise(margins))


def test_a_metric_without_a_direction_is_refused():
    with pytest.raises(ValueError, match="got 'seconds'"):
        verdicts.of_score(one_run(1), one_run(1), "seconds")


def test_a_count_agrees_to_the_last_published_digit():
    assert [verdicts.of_count(ours, 0.3, 1) for ours in (0.26, 0.24, 0.36)] == ["reproduced", "differs", "differs"]


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        (["reproduced", "better", "reproduced"], "holds"),
        (["better", "worse", "worse"], "fails"),
        (["better", "better", "worse"], "fails"),
        (["worse", "not run", "no data"], "fails"),
        (["reproduced", "reproduced", "differs"], "fails"),
        (["better", "reproduced", "inconclusive"], "open"),
        (["better", "reproduced", "reduced budget"], "open"),
        (["reproduced", "reproduced"], "open"),
        ([], "open"),
    ],
)
def test_a_claim_on_three_scores(scores, verdict):
    assert verdicts.of_claim(map(verdicts.reaches, scores), 3) == verdict


@pytest.mark.parametrize(
    ("won", "lost", "verdict"), [(7, 5, "holds"), (6, 5, "open"), (6, 6, "fails"), (0, 6, "fails"), (1, 0, "open")]
)
def test_a_claim_on_most_of_twelve(won, lost, verdict):
    assert verdicts.of_claim([True] * won + [False] * lost, 12, most=True) == verdict


def test_a_lead_with_one_run_each_rests_on_the_published_deviations():
    def finding(model, rival, deviation, metric="ap"):
        published = Sample.of(0, deviation, 3)
        return verdicts.leads(*(one_run(value).or_deviation_of(published) for value in (model, rival)), metric)

    assert [finding(0.62, 0.60, 0.002), finding(0.60, 0.62, 0.002), finding(0.62, 0.60, 0.01)] == [True, False, None]
    assert [finding(0.60, 0.62, 0.002, "mae"), finding(0.62, 0.60, 0.002, "mae")] == [True, False]
    assert [finding(value, 0.6, math.nan) for value in (0.7, 0.65, 0.55, 0.5)] == [True, None, None, False]


@pytest.mark.parametrize(
    ("gaps", "finding"),
    [([1, 1.1, 0.9], True), ([-1, -1.1, -0.9], False), ([3, -1, 1], None), ([9], None), ([0, 0], None)],
)
def test_a_paired_lead(gaps, finding):
    rival = pd.Series([60.0, 80, 70][: len(gaps)])
    assert verdicts.beyond(*verdicts.paired_difference(rival + gaps, rival)[:2]) is finding


@pytest.mark.parametrize(
    ("places", "values", "finding"),
    [
        (range(4), [1, 2, 3, 4], True),
        (range(4), [4, 3, 2, 1], False),
        (range(6), [1, 3, 2, 4, 5, 6], True),
        (range(6), [1, 6, 5, 4, 3, 2], None),  # the ends alone would say that it rises
        (range(6), [1] * 6, None),
        (range(3), [1, 2, 3], None),
        ([0, 0, 0, 1, 1, 1, 2, 2, 2], [1, 2, 3, 4, 5, 6, 7, 8, 9], True),
        ([0, 0, 0, 1, 1, 1, 2, 2, 2], [9, 8, 7, 6, 5, 4, 3, 2, 1], False),
        ([0] * 5 + [1] * 5, range(10), None),
    ],
)
def test_a_trend_is_tested_on_all_its_points(places, values, finding):
    assert verdicts.rises(list(places), list(values))[0] is finding


def test_a_quoted_range():
    findings = [verdicts.within(ours, (0.2, 0.4)) for ours in [(0.16, 0.44), (0.14, 0.3), (0.3, 0.46)]]
    assert findings == [True, False, False]
