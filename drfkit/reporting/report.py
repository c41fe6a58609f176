"""A notebook's report. Each part is shown in the notebook and written to the report's folder, with the same words."""

import functools
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib import pyplot

from .. import checks
from ..locations import REFERENCE, is_reference
from ..runs import Plan, RunsFailed, Tally, best_budget
from ..storage import atomic, write_text
from . import figures, tables
from .comparison import KEPT, OURS, Layout, comparison
from .judging import SECONDS
from .results import on_one_hardware
from .scoreboard import claim_list, write_scoreboard
from .tables import Table

DEMO_NOTICE = "**This is a demo on generated graphs. It shows that the code runs, and says nothing about the paper.**"
DEMO_MARK = "Demo on generated data"
OF_REFERENCE = (
    "Profile `reference`: drfkit's own results, drawn from its records, each at the best budget that has run."
)
DOTS_PER_INCH = 110


class Report:
    """A part with the name of an earlier one replaces it, so a cell can be run twice."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.folder = plan, plan.folder
        self.demo = plan.request.profile == "demo" and bool(plan.entries)
        self.tally: Tally | None = None
        self.failure: RunsFailed | None = None
        self.parts = {"title": f"# {tables.escape(plan.experiment.title)}"}
        figures.use_style()
        self.text("opening", *self.opening())

    def opening(self) -> list[str]:
        request = self.plan.request
        if self.plan.of_reference:
            return [OF_REFERENCE] * bool(self.plan.experiment.entries(self.plan.experiment.real_profiles[0]))
        budget = self.plan.experiment.budgets[request.profile]
        paragraphs = [*[DEMO_NOTICE] * self.demo, f"Profile `{request.profile}`. {budget}".strip()]
        if request.tag and self.plan.entries:
            changes = "; ".join(f"{name} = {value}" for name, value in request.overrides.items()) or "none"
            paragraphs.append(tables.escape(f"Tagged {request.tag}, so it earns no verdict. Overrides: {changes}."))
        return paragraphs

    def run(self) -> pd.DataFrame:
        """Train what is missing, and return the runs: a row a run, and one with a `note` for a cell that has none.

        If some runs fail, the report is still drawn, and `save` then raises.
        """
        try:
            self.tally, self.failure = None if self.plan.of_reference else self.plan.run(), None
        except RunsFailed as failure:
            self.tally, self.failure = failure.tally, failure
        self.evidence = self.plan.evidence()
        runs = best_budget(self.evidence)
        self.text("coverage", *self._coverage(runs))
        return runs

    def _coverage(self, runs: pd.DataFrame) -> list[str]:
        ran = runs[runs.note == ""]
        counted = f"{ran.entry.nunique():,} of this notebook's {runs.entry.nunique():,} results have been run."
        lines = [counted] * (len(runs) > 0 and not self.demo)
        if self.plan.of_reference:
            budgets = self.plan.experiment.budgets
            counts = ran.groupby("budget").entry.nunique().reindex(reversed(budgets)).dropna()
            lines.append("\n".join(f"- {count:,.0f} at `{name}`. {budgets[name]}" for name, count in counts.items()))
        return [*filter(None, lines), *([tables.escape(self.failure)] if self.failure else [])]

    @functools.cached_property
    def _reference(self) -> pd.DataFrame:
        return best_budget(self.plan.experiment.evidence(REFERENCE))

    def compare(
        self,
        runs: pd.DataFrame,
        columns: str = "dataset",
        value: str = "score",
        scale: float = 1,
        decimals: int = 2,
        published: pd.DataFrame | None = None,
    ) -> Table:
        """Mean ± deviation (runs) of `value`, with a row a model and a column for each value of `columns`.

        On real data, drfkit's own results for the same cells stand beneath yours, and then the `published` ones.
        """
        sources = {KEPT if self.plan.of_reference else OURS: runs}
        if not (self.demo or self.plan.of_reference) and {columns, value} <= set(self._reference):
            kept = self._reference[self._reference.entry.isin(runs.entry)]
            titles = runs.drop_duplicates("entry").set_index("entry").model  # a notebook may have renamed its rows
            sources[KEPT] = kept.assign(model=kept.entry.map(titles))
        return self._comparison(sources, Layout(columns, value, scale, decimals), published)

    def compare_times(
        self,
        runs: pd.DataFrame,
        columns: str = "dataset",
        value: str = "seconds",
        unit: str = "seconds",
        decimals: int = 1,
        published: pd.DataFrame | None = None,
    ) -> Table:
        """Likewise for times, of the one kind of hardware that timed the most cells."""
        timed, hardware = on_one_hardware(runs)
        timed = timed.assign(**{value: timed.reindex(columns=[value])[value].where(timed.note == "")})
        sources = {KEPT if self.plan.of_reference else OURS: timed}
        table = self._comparison(sources, Layout(columns, value, 1 / SECONDS[unit], decimals), published)
        numbers = table.numbers.assign(unit=unit, hardware=table.numbers.source.map({KEPT: hardware, OURS: hardware}))
        return table._replace(
            numbers=numbers, notes=[*[f"Ours were timed on {hardware}."] * bool(hardware), *table.notes]
        )

    def _comparison(self, sources: dict[str, pd.DataFrame], layout: Layout, published: pd.DataFrame | None) -> Table:
        budgets = self.plan.experiment.budgets
        if self.plan.request.overrides:
            budgets = budgets | {self.plan.request.profile: "The settings were overridden."}
        return comparison(sources, layout, None, {}) if self.demo else comparison(sources, layout, published, budgets)

    def text(self, name: str, *paragraphs: str) -> None:
        """Markdown."""
        self.parts[name] = "\n\n".join(paragraphs)
        if paragraphs:
            display(Markdown(self.parts[name]))

    def numbers(self, name: str, numbers: pd.DataFrame) -> None:
        """Write the numbers behind a figure."""
        write_text(self._file(name, "csv"), tables.csv(numbers.round(4)))

    def _file(self, name: str, suffix: str) -> Path:
        return self.folder / f"{checks.name('table or figure', name)}.{suffix}"

    def _caption(self, caption: str) -> str:
        return f"*{DEMO_MARK}.* {caption}" if self.demo else caption

    def _heading(self, title: str, caption: str) -> str:
        return f"**{title}{'.' * title[-1:].isalnum()}** {self._caption(caption)}"

    def link(self, file: str) -> str:
        """From the notebook to a file of the report, in the relative form that JupyterLab can open."""
        path = self.folder / file
        return quote((Path(os.path.relpath(path)) if path.anchor == Path.cwd().anchor else path).as_posix())

    def table(self, name: str, title: str, caption: str, table: Table | pd.DataFrame) -> None:
        """Show a table, and write it as LaTeX and CSV. A DataFrame's index is shown only if it has a name."""
        if isinstance(table, pd.DataFrame):
            plain = table.reset_index() if any(table.index.names) else table
            table = Table(plain, plain)
        marked = {"profile": "demo"} if self.demo else {}
        self.numbers(name, table.numbers.assign(**marked))
        write_text(self._file(name, "tex"), f"% {DEMO_MARK}\n" * self.demo + tables.latex(table.shown))
        grid = [tables.markdown(table.shown, table.bold)] if len(table.shown) else [] if table.notes else ["Not run."]
        body = "\n\n".join([*grid, *map(tables.escape, table.notes)])
        links = f"[CSV]({name}.csv), [LaTeX]({name}.tex)"
        self.parts[f"{name}.csv"] = "\n\n".join([f"## {title}", self._caption(caption), body, links])
        display(Markdown(f"{self._heading(title, caption)}\n\n{body}"))

    def figure(self, name: str, title: str, caption: str, drawn: Any) -> None:
        """Show a matplotlib figure, or that of some axes or a seaborn grid, and write it as PNG and PDF."""
        figure = drawn.figure
        if self.demo:
            figure.text(1, 1, DEMO_MARK, ha="right", va="bottom", color=figures.COLOURS[4], weight="bold")
        with atomic(self._file(name, "pdf")) as temporary:  # with no date, so that drawing it again changes no byte
            figure.savefig(temporary, format="pdf", bbox_inches="tight", metadata={"CreationDate": None})
        with atomic(picture := self._file(name, "png")) as temporary:
            figure.savefig(temporary, format="png", bbox_inches="tight", dpi=DOTS_PER_INCH)
        pyplot.close(figure)
        links = f"![{title}]({name}.png)\n\n[PDF]({name}.pdf)"
        self.parts[picture.name] = "\n\n".join([f"## {title}", self._caption(caption), links])
        display(Markdown(self._heading(title, caption)), Image(data=picture.read_bytes()))

    def verdicts(self) -> None:
        """The experiment's claims, judged on all the records in the reports folder, or on the reference's."""
        plan, text = self.plan, "There is no verdict: only real data under unchanged settings earns one."
        if plan.experiment.claims and plan.request.profile != "demo" and not plan.request.tag:
            records = REFERENCE if plan.of_reference else plan.request.out
            text = claim_list(plan.experiment.claims(plan.experiment.evidence(records)))
        self.parts["verdicts"] = f"## Verdict\n\n{text}"
        display(Markdown(text))

    def save(self) -> None:
        """Write the report's README, and bring the scoreboard up to date."""
        write_text(self.folder / "README.md", "\n\n".join(filter(None, self.parts.values())) + "\n")
        out = self.plan.request.out
        if self.plan.of_reference and self.plan.experiment.paper:
            write_scoreboard(REFERENCE, self.folder.parent, _reports(self.folder.parent, "*"))
        elif self.tally is not None and is_reference(out):
            write_scoreboard(REFERENCE, out, _reports(out, "*"))
        elif self.tally is not None and self.plan.entries:
            profiles = self.plan.experiment.real_profiles
            names = dict.fromkeys([*profiles, "paper", "quick", "demo"])
            write_scoreboard(out, out, [report for name in names for report in _reports(out, f"{name}/*")])
        page = self.folder / "README.md"
        print(*filter(None, [self.tally]), f"The report is {page}.")
        display(Markdown(f"[Open the report]({self.link(page.name)}). Its tables and figures are files beside it."))
        if self.failure:
            raise self.failure


def _reports(folder: Path, pattern: str) -> list[Path]:
    pages = sorted(folder.glob(f"{pattern}/README.md"))
    return [page.parent for page in pages if page.parent.name != "weights" and not page.parent.name.startswith(".")]
