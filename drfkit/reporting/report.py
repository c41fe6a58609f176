"""A notebook's report: what it shows in the notebook, it also writes to its folder."""

from types import ModuleType

import pandas as pd
from IPython.display import Image, Markdown
from matplotlib.figure import Figure

from ..plans import Plan
from ..runs import RunsFailed, Tally, read_cell
from ..storage import atomic, write_text
from . import tables
from .scoreboard import claims_table, write_scoreboard

DEMO_NOTICE = "**This is a demo on generated graphs. It shows that the code runs, and says nothing about the paper.**"


class Report:
    def __init__(self, plan: Plan, title: str) -> None:
        request, self.plan, self.folder = plan.request, plan, plan.folder
        self.failure: RunsFailed | None = None
        self.parts = [f"# {title}", f"Profile `{request.profile}`. {plan.budget}"]
        if request.profile == "demo" and plan.entries:
            self.parts.insert(1, DEMO_NOTICE)
        if request.tag and plan.entries:
            changes = "; ".join(f"{name} = {value}" for name, value in request.overrides.items()) or "none"
            self.parts.append(tables.escape(f"Tagged {request.tag}, so it earns no verdict. Overrides: {changes}."))
        self.opening = len(self.parts)

    def run(self) -> Tally:
        """Run the plan. If some runs fail, the report is still drawn, and `save` then raises."""
        try:
            return self.plan.run()
        except RunsFailed as failure:
            self.failure = failure
            return failure.tally

    def text(self, *paragraphs: str) -> Markdown:
        self.parts += paragraphs
        return Markdown("\n\n".join(paragraphs))

    def _section(self, *parts: str) -> None:
        """The last part links to its files. A cell that is run again replaces its section."""
        end = self.parts.index(parts[-1]) + 1 if parts[-1] in self.parts else len(self.parts) + len(parts)
        self.parts[end - len(parts) : end] = parts

    def numbers(self, name: str, tidy: pd.DataFrame) -> None:
        write_text(self.folder / f"{name}.csv", tables.csv(tidy.round(4)))

    def table(
        self, name: str, title: str, caption: str, shown: pd.DataFrame, tidy: pd.DataFrame | None = None
    ) -> Markdown:
        """`shown` goes to Markdown and LaTeX. The CSV takes the numbers behind it, if given as `tidy`."""
        self.numbers(name, shown if tidy is None else tidy)
        write_text(self.folder / f"{name}.tex", tables.latex(shown))
        parts = f"## {title}", caption, tables.markdown(shown)
        self._section(*parts, f"[CSV]({name}.csv), [LaTeX]({name}.tex)")
        return Markdown("\n\n".join(parts))

    def figure(self, name: str, title: str, caption: str, figure: Figure) -> Image:
        self._section(f"## {title}", caption, f"![{title}]({name}.png)", f"[PDF]({name}.pdf)")
        with atomic(self.folder / f"{name}.pdf") as temporary:
            figure.savefig(temporary, format="pdf", metadata={"CreationDate": None})  # so that reruns change no byte
        with atomic(self.folder / f"{name}.png") as temporary:
            figure.savefig(temporary, format="png", dpi=130)
        return Image(data=(self.folder / f"{name}.png").read_bytes())

    def verdicts(self, notebook: ModuleType) -> Markdown:
        """The scoreboard's claims for this notebook's module, if this report may earn any."""
        if self.plan.request.profile == "demo" or self.plan.request.tag:
            return self.text("## Verdict", "None: only real data under unchanged settings earns one.")
        return self.text("## Verdict", tables.markdown(claims_table(self.plan.request.out, [notebook])))

    def _coverage(self) -> list[str]:
        """The `paper` profile is rarely run whole, so its budget must not be read as what ran."""
        if self.plan.request.profile != "paper":
            return []
        cells = {repr(entry.cell): entry.cell for entry in self.plan.entries}.values()
        counts = [len(records) for cell in cells if (records := read_cell(self.plan.request.out, cell))]
        return [f"Of its {len(cells):,} cells, {len(counts):,} have run, with {sum(counts):,} runs in all."] * bool(
            cells
        )

    def save(self, tally: Tally | None = None) -> None:
        """Write the report's README and, if it has a `tally` of recorded runs, bring the scoreboard up to date."""
        closing = [tables.escape(self.failure or tally)] if tally else []
        parts = [*self.parts[: self.opening], *self._coverage(), *self.parts[self.opening :], *closing]
        write_text(self.folder / "README.md", "\n\n".join(parts) + "\n")
        if tally:
            write_scoreboard(self.plan.request.out)
        print(*filter(None, [tally]), f"The report is {self.folder / 'README.md'}.")
        if self.failure:
            raise self.failure
