"""The report on the user's own files."""

import shutil
from collections.abc import Sequence

import pandas as pd
from IPython.display import Markdown, display

from ..plans.your_graph import MARK, YourPlan
from ..reporting import tables
from ..reporting.report import Report
from ..searching.result import SearchResult
from ..storage import write_text
from .fitting import describe


class YourReport(Report):
    """It is written beside its folder, and takes that folder's place only once it is whole."""

    plan: YourPlan

    def __init__(self, plan: YourPlan) -> None:
        super().__init__(plan)
        self.folder, self.demo = plan.folder.with_name(f".{plan.folder.name}.unfinished"), not plan.files
        shutil.rmtree(self.folder, ignore_errors=True)

    def opening(self) -> list[str]:
        source = [f"- {tables.escape(line)}" for line in self.plan.source]
        return ["\n".join(source) if source else "**No files were named, so this is a generated example.**"]

    def remark(self, name: str, text: str) -> None:
        """A paragraph that the command line shows too."""
        print(text, flush=True)
        self.parts[name] = tables.escape(text)

    def reading(self) -> None:
        """Say how the files were read."""
        plan, schema = self.plan, self.plan.data.schema
        self.table("schema", "How the files were read", tables.escape(describe(plan.data)), schema.table())
        if plan.files:
            write_text(self.folder / MARK, "\n".join(plan.source) + "\n")
            print(describe(plan.data), schema, sep="\n")
        for warning in plan.warnings:
            self.remark(warning, f"Warning: {warning}")

    def keep(self, result: SearchResult, others: Sequence[SearchResult] = ()) -> pd.DataFrame:
        """Write predictions.csv and model.pt, both of the first seed's run, and return the predictions.

        The files of `others` have their models' names added.
        """
        for other in others:
            self._write(other, f"-{other.method}")
        return self._write(result)

    def _write(self, result: SearchResult, ending: str = "") -> pd.DataFrame:
        predictions = result.predictions()
        write_text(self.folder / f"predictions{ending}.csv", tables.csv(predictions))
        result.model.save(self.folder / f"model{ending}.pt")
        return predictions

    def save(self) -> None:
        if self.folder != self.plan.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            replaced = self.folder.with_suffix(".replaced")
            shutil.rmtree(replaced, ignore_errors=True)
            if self.plan.folder.exists():
                self.plan.folder.rename(replaced)
            self.folder = self.folder.rename(self.plan.folder)
            shutil.rmtree(replaced, ignore_errors=True)
        if (self.folder / "model.pt").exists():
            files = "[predictions.csv]({}) has every row. `model.pt` holds no code, and scores new files: {}."
            if self.plan.models:
                files += " Each named model has its own `predictions-NAME.csv` and `model-NAME.pt`."
            command = "`drfkit predict model.pt EDGES [NODES] --out FILE`"
            self.parts["files"] = "## Your files\n\n" + files.format("predictions.csv", command)
            display(Markdown(files.format(self.link("predictions.csv"), command)))
        super().save()
