"""The rule of `verdicts` applied to runs, with each claim's evidence for it and against it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..runs import best_budget
from . import verdicts
from .results import NOT_TIMED, on_one_hardware, summary, under_our_titles
from .verdicts import Finding, Sample

REDUCED = "Not judged, at a reduced budget"
HEADINGS = {True: "For", False: "Against", None: "Undecided"}
SECONDS = {"seconds": 1, "hours": 3600}


class Claim(NamedTuple):
    """One that has `ours` and `theirs`, each a few words, is a headline of the scoreboard."""

    statement: str
    verdict: str
    evidence: Sequence[str]
    ours: str = ""
    theirs: str = ""

    def noting(self, *lines: str) -> Claim:
        return self._replace(evidence=[*self.evidence, *filter(None, lines)])

    def headline(self, ours: str, theirs: str) -> Claim:
        return self._replace(ours=ours or "not run", theirs=theirs)


class Part(NamedTuple):
    """One of the comparisons that a claim rests on."""

    text: str
    finding: Finding = None
    unjudged: str = ""  # why it does not count, if it does not


def claim(statement: str, parts: Iterable[Part], expected: int, most: bool = False) -> Claim:
    """A claim about all, or `most`, of `expected` parts."""
    groups: dict[str, list[str]] = {heading: [] for heading in HEADINGS.values()}
    findings = []
    for part in parts:
        groups.setdefault(part.unjudged or HEADINGS[part.finding], []).append(part.text)
        findings += [] if part.unjudged else [part.finding]
    evidence = [f"{heading}: {'; '.join(texts)}." for heading, texts in groups.items() if texts]
    if evidence and len(findings) < expected and expected > 1:
        evidence.append(f"Still to be judged: {expected - len(findings)} of {expected}.")
    return Claim(statement, verdicts.of_claim(findings, expected, most), evidence or ["Not run."])


def published_sample(row: Any) -> Sample:
    """A number printed without a deviation counts as one run."""
    return Sample.of(row.published, row.published_std, 1 if pd.isna(row.published_std) else int(row.planned))


def _verdict(row: Any, comparable: bool) -> str:
    if row.note or not row.whole:
        return row.note or "reduced budget"
    if not comparable:
        return "inconclusive"
    return verdicts.of_score(Sample.of(row.ours, row.ours_std, int(row.runs)), published_sample(row), row.metric)


def judged(
    published: pd.DataFrame,
    runs: pd.DataFrame,
    columns: str = "dataset",
    value: str = "score",
    scale: float = 1,
    comparable: bool = True,
) -> pd.DataFrame:
    """Each published number with `ours`, from the best budget of its model and column, and the `verdict`.

    Numbers are not `comparable` if their recipe is unknown, or if they are times.
    """
    ours = summary(best_budget(runs), ["model", columns], value, scale)
    rows = under_our_titles(published, runs).merge(ours.rename(columns={"mean": "ours", "std": "ours_std"}), "left")
    rows = rows.fillna({"note": "not run", "runs": 0, "whole": False, "stands_for": ""}).astype({"whole": bool})
    return rows.assign(verdict=[_verdict(row, comparable) for row in rows.itertuples()])


def judged_times(published: pd.DataFrame, runs: pd.DataFrame, hardware_of_theirs: str) -> pd.DataFrame:
    """Our times beside a published table of them, which they can neither confirm nor refute."""
    timed, hardware = on_one_hardware(runs[runs.model.isin(published.model)])
    rows = judged(published, timed, value="seconds", scale=1 / SECONDS[published.metric.iloc[0]], comparable=False)
    protocol = pd.Series(f"a run's time on {hardware or 'our hardware'}, against a {hardware_of_theirs}", rows.index)
    untimed = rows.note == NOT_TIMED
    return rows.assign(protocol=protocol.mask(untimed, NOT_TIMED), verdict=rows.verdict.mask(untimed, "not run"))


def score_parts(rows: pd.DataFrame, text: Callable[[Any], str]) -> list[Part]:
    """The parts of "it reaches its published scores", from the `judged` rows that ran."""
    return [
        Part(f"{text(row)} ({row.verdict}, {runs_text(row.runs)})", verdicts.reaches(row.verdict))
        if row.whole
        else Part(text(row), unjudged=REDUCED)
        for row in rows[rows.runs > 0].itertuples()
    ]


def runs_text(runs: float) -> str:
    return "1 run" if runs == 1 else f"{runs:.0f} runs"


def span(values: pd.Series, decimals: int = 1) -> str:
    low, high = (f"{value:.{decimals}f}" for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"
