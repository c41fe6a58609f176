"""What holds: `README.md` in one screen, `claims.md` with all the evidence, and `scoreboard.csv` with every number."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from ..runs import EXPERIMENTS, Experiment
from ..runs.records import reading_once
from ..storage import write_text
from . import tables, verdicts
from .comparison import REDUCED_MARK
from .judging import Claim

COLUMNS = (
    "notebook table dataset target model metric protocol published published_std ours ours_std runs profile verdict "
    "paper_version paper_version_budget"
)
LEGEND = (
    "`holds` and `fails` rest on runs at the published recipe. `open` means that too few of those have run, or that "
    f"they do not decide. {REDUCED_MARK} marks a shortened run, which refutes nothing."
)


def _of_papers() -> list[Experiment]:
    return sorted((each for each in EXPERIMENTS.values() if each.paper), key=lambda each: (each.rank, each.name))


class Scoreboard:
    """Of the records in `out`. Demos, plugins and runs with changed settings never count."""

    @reading_once()
    def __init__(self, out: Path) -> None:
        evidence = {each: each.evidence(out) for each in _of_papers()}
        self.claims = {each: list(each.claims(runs)) for each, runs in evidence.items() if each.claims}
        rows = pd.concat(
            each.numbers(runs).assign(notebook=each.name) for each, runs in evidence.items() if each.numbers
        )
        rows = rows.assign(profile=rows.budget.where(rows.runs > 0)).reset_index(drop=True)
        self.numbers = rows.reindex(columns=COLUMNS.split()).astype({"runs": int}).round(4)

    def headlines(self, links: dict[str, str]) -> str:
        """A Markdown table of the main claims. `links` has the address of each experiment that has one."""
        lines, last = ["| Work | Claim | Verdict | Ours | Published |", "| --- | --- | --- | --- | --- |"], ""
        for each, claims in self.claims.items():
            for claim in (claim for claim in claims if claim.theirs):
                statement, ours, theirs = map(tables.escape, (claim.statement, claim.ours, claim.theirs))
                linked = f"[{statement}]({links[each.name]})" if each.name in links else statement
                work, last = each.paper * (each.paper != last), each.paper
                lines.append(f"| {work} | {linked} | **{claim.verdict}** | {ours} | {theirs} |")
        return "\n".join(lines)

    def every_claim(self) -> str:
        parts = ["# Every claim, with its evidence"]
        for each, claims in self.claims.items():
            parts += [f"## {each.paper}: `{each.name}`", claim_list(claims)]
        counts = self.numbers.groupby(["notebook", "table"], sort=False).verdict.value_counts().unstack(fill_value=0)
        counts = counts.rename_axis(index=["Notebook", "Table"], columns=None).reset_index()
        parts += [
            "## Published numbers",
            "[scoreboard.csv](scoreboard.csv) has a row for each.",
            tables.markdown(counts),
        ]
        return "\n\n".join([*parts, "## The rule", verdicts.RULE]) + "\n"


def claim_list(claims: Iterable[Claim]) -> str:
    lines = []
    for claim in claims:
        lines.append(f"- **{claim.verdict.capitalize()}.** {tables.escape(claim.statement)}.")
        lines += [f"    - {tables.escape(line)}" for line in claim.evidence]
    return "\n".join(lines)


def write_scoreboard(out: Path, folder: Path, reports: Iterable[Path]) -> None:
    """Judge the records in `out`, and write the three files into `folder`. `reports` lie beneath it, the best first."""
    board = Scoreboard(out)
    addresses = {report: quote(f"{report.relative_to(folder).as_posix()}/README.md") for report in reports}
    links = {report.name: address for report, address in reversed(addresses.items()) if report.parent.name != "demo"}
    listed = (f"[{tables.escape(report.relative_to(folder).as_posix())}]({to})" for report, to in addresses.items())
    total = sum(map(len, board.claims.values()))
    more = (
        f"[All {total} claims](claims.md) give their evidence, for and against, and [the rule](claims.md#the-rule). "
        f"[scoreboard.csv](scoreboard.csv) sets ours beside each of {len(board.numbers)} published numbers."
    )
    parts = ["# What holds?", board.headlines(links), LEGEND, more, f"Reports: {', '.join(listed)}."]
    write_text(folder / "README.md", "\n\n".join(parts) + "\n")
    write_text(folder / "claims.md", board.every_claim())
    write_text(folder / "scoreboard.csv", board.numbers.to_csv(index=False, float_format="%.10g"))
