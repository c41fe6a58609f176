"""The rule of `verdicts` applied to tables of results, with each claim's evidence for it and against it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd

from . import verdicts
from .verdicts import Finding, Sample

REDUCED = "Not judged, at a reduced budget"
HEADINGS = {True: "For", False: "Against", None: "Undecided"}

Claim = tuple[str, str, str]  # statement, verdict, evidence


class Part(NamedTuple):
    """One of the comparisons that a claim rests on."""

    text: str
    finding: Finding = None
    unjudged: str = ""  # why it does not count, if it does not


def claim(parts: Iterable[Part], expected: int, most: bool = False) -> tuple[str, str]:
    """The verdict and evidence of a claim about all, or `most`, of `expected` parts."""
    groups: dict[str, list[str]] = {heading: [] for heading in HEADINGS.values()}
    findings = []
    for part in parts:
        groups.setdefault(part.unjudged or HEADINGS[part.finding], []).append(part.text)
        findings += [] if part.unjudged else [part.finding]
    evidence = [f"{heading}: {'; '.join(texts)}." for heading, texts in groups.items() if texts]
    if not evidence:
        evidence = ["Not run."]
    elif len(findings) < expected and expected > 1:
        evidence.append(f"Still to be judged: {expected - len(findings)} of {expected}.")
    return verdicts.of_claim(findings, expected, most), " ".join(evidence)


def published_sample(row: Any) -> Sample:
    """A number printed without a deviation counts as one run."""
    return Sample.of(row.published, row.published_std, 1 if pd.isna(row.published_std) else int(row.planned))


def _verdict(row: pd.Series, comparable: bool) -> str:
    if row.note or not row.whole:
        return row.note or "reduced budget"
    if not comparable:
        return "inconclusive"
    return verdicts.of_score(Sample.of(row.ours, row.ours_std, int(row.runs)), published_sample(row), row.metric)


def judged(published: pd.DataFrame, ours: pd.DataFrame, comparable: bool = True) -> pd.DataFrame:
    """Each published number with ours, from `results.best_available`, and the verdict.

    Numbers are not `comparable` if their recipe is unknown, or if they are times.
    """
    rows = published.merge(ours.rename(columns={"mean": "ours", "std": "ours_std"}), on=["column", "model"], how="left")
    rows = rows.fillna({"note": "not run", "runs": 0})
    return rows.assign(verdict=rows.apply(_verdict, axis=1, comparable=comparable))


def score_parts(rows: pd.DataFrame, text: Callable[[Any], str]) -> list[Part]:
    """The parts of "it reaches its published scores", from the scoreboard rows that ran."""
    return [
        Part(f"{text(row)} ({row.verdict}, {runs_text(row.runs)})", verdicts.reaches(row.verdict))
        if row.whole
        else Part(text(row), unjudged=REDUCED)
        for row in rows[rows.runs > 0].itertuples()
    ]


def runs_text(runs: float) -> str:
    return "1 run" if runs == 1 else f"{runs:.0f} runs"


def span(values: pd.Series, decimals: int = 1) -> str:
    return f"{values.min():.{decimals}f} to {values.max():.{decimals}f}"
