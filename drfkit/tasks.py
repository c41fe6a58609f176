"""From the command line to the notebooks to execute: which, with what parameters, in which folder, and where to."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from . import checks
from .launch import launch
from .locations import NOTEBOOKS, cache_folder, reports_folder
from .plans import EXPERIMENTS, Plan
from .runs.notebook import accepted_by, assignments
from .runs.request import literal

ALWAYS_PASSED = {"profile": "demo", "out": "reports"}
OF_TRAINING = ("force", "jobs", "slurm")
MAKES_A_PLAN = re.compile(r"(\w+)\(\s*\*\*[\w.]*parameters\(\s*globals\(\)")
NAMES_ITS_REPORT = re.compile(r"The report is (.+)README\.md")


class Notebook(NamedTuple):
    """`defaults` are those of its parameters cell. Its `experiment` is the registered one that gets them, or ""."""

    file: Path
    defaults: dict[str, Any]
    experiment: str

    @classmethod
    def read(cls, name: str) -> Notebook:
        """A path, or the name of one of drfkit's."""
        file, shipped = Path(name).expanduser(), sorted(file.stem for file in NOTEBOOKS.glob("*.ipynb"))
        if not (by_path := file.suffix.lower() == ".ipynb" or (name not in shipped and file.is_file())):
            file = NOTEBOOKS / f"{checks.known('notebook', name, shipped)}.ipynb"
        if not file.is_file():
            raise ValueError(f"There is no notebook at {file}.")
        try:
            cells = [cell for cell in nbformat.read(file, as_version=4).cells if cell.cell_type == "code"]
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise ValueError(f"{file} is not a notebook: {error}") from None
        source = next((cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ())), "")
        try:
            defaults = assignments(TransformerManager().transform_cell(source))
        except SyntaxError as error:
            raise ValueError(f"The parameters cell of {file} is not Python: {error}") from None
        code = "\n".join(cell.source for cell in cells)
        # What a notebook registers or computes itself is known only to its kernel.
        calls = [] if "register_" in code or ... in defaults.values() else MAKES_A_PLAN.findall(code)
        names = calls if by_path else [file.stem]
        return cls(file, defaults, next((name for name in names if name in EXPERIMENTS), ""))

    @property
    def shipped(self) -> bool:
        return self.file.resolve().parent == NOTEBOOKS.resolve()

    @property
    def cwd(self) -> Path:
        """A user's notebook runs beside its file, as it does in JupyterLab."""
        return Path() if self.shipped or self.file.parent.samefile(".") else self.file.parent.absolute()

    def value(self, name: str, given: Any) -> Any:
        """A parameter from the command line as the notebook needs it. A plan reads text; other code, numbers too."""
        if not isinstance(given, str):
            return given
        if self.cwd != Path():
            given = str(reports_folder(given).absolute()) if name == "out" else _with_absolute_paths(given)
        if self.experiment and name in accepted_by(EXPERIMENTS[self.experiment]):
            return given
        if isinstance(self.defaults[name], str):
            return given
        return value if isinstance(value := literal(given), int | float | list | dict | None) else given


def _with_absolute_paths(text: str) -> str:
    """A path has a dot or a slash, and exists. Several are separated by commas."""

    def is_path(part: str) -> bool:
        return bool(re.search(r"[./\\]", part) and re.search(r"[^\W\d]", part)) and os.path.exists(part)

    parts = [text] if is_path(text) else text.split(",")
    return ",".join(os.path.abspath(part.strip()) if is_path(part.strip()) else part for part in parts)


class Task(NamedTuple):
    """A notebook to execute. Its executed copy goes into `folder`, unless it writes its report elsewhere."""

    notebook: Path
    parameters: dict[str, Any]
    cwd: Path
    folder: Path
    plan: Plan | None

    @property
    def unfinished(self) -> Path:
        """A report may replace its folder whole, so the executed copy joins it only at the end, if it ran."""
        return self.folder.with_name(f"{self.folder.name}.ipynb")

    def _report_folder(self) -> Path:
        outputs = (output for cell in nbformat.read(self.unfinished, 4).cells for output in cell.get("outputs", ()))
        named = NAMES_ITS_REPORT.findall("".join(output.get("text", "") for output in outputs))
        return self.cwd / named[-1] if named else self.folder

    def run(self) -> str:
        """Returns what went wrong, or ""."""
        if failure := launch(self.notebook, self.unfinished, self.parameters, self.cwd):
            return failure
        if (finished := self._report_folder() / self.notebook.name).resolve() == self.notebook.resolve():
            finished = self.unfinished
        finished.parent.mkdir(exist_ok=True)
        shutil.move(self.unfinished, finished)
        if not (finished.parent / "README.md").exists():
            print(f"The executed notebook is {finished}.", flush=True)
        return ""


def _task(notebook: Notebook, values: dict[str, Any]) -> Task:
    passed = {name: notebook.value(name, value) for name, value in values.items() if name in notebook.defaults}
    if not notebook.experiment:
        name = "-".join(map(str, filter(None, [notebook.file.stem, values.get("tag") if "tag" in passed else ""])))
        profile = values["profile"] if "profile" in passed else "notebooks"
        folder = reports_folder(values["out"]) / checks.name("profile", profile) / name
        return Task(notebook.file, passed, notebook.cwd, folder, None)
    experiment, every = EXPERIMENTS[notebook.experiment], notebook.defaults | passed
    with contextlib.chdir(cwd := notebook.cwd):
        plan = experiment(**{name: every[name] for name in accepted_by(experiment) if every.get(name, ...) is not ...})
        return Task(notebook.file, passed, cwd, cwd / plan.folder, plan)


def _named(given: Iterable[tuple[str, Any]], notebooks: list[Notebook]) -> dict[str, Any]:
    """Refuse a parameter that no notebook declares. One that trains nothing need not declare how to train."""
    legal = dict.fromkeys(name for notebook in notebooks for name in notebook.defaults)
    values = {}
    for name, value in given:
        harmless = name in OF_TRAINING and all(notebook.shipped for notebook in notebooks)
        if not (name in legal or name == "out" or harmless):
            if not legal:
                raise ValueError(f"There is no parameter {name!r}. Assign it in a cell that has the tag parameters.")
            name = checks.known("parameter", name, legal)
        values[name] = value
    for notebook in (notebook for notebook in notebooks if not notebook.shipped):
        if lacking := [name for name in values if name not in (*notebook.defaults, "out")]:
            print(f"{notebook.file} has no parameter {', '.join(lacking)}, and runs without.")
    return values


def prepare(names: list[str], given: Iterable[tuple[str, Any]]) -> list[Task]:
    """Each notebook gets the parameters that it declares. All is checked here, before any kernel starts."""
    every = sorted(EXPERIMENTS, key=lambda name: EXPERIMENTS[name].rank)
    notebooks = list({notebook.file.resolve(): notebook for notebook in map(Notebook.read, names or every)}.values())
    values = ALWAYS_PASSED | _named(given, notebooks)
    if any(notebook.cwd != Path() for notebook in notebooks):  # these stay where they are for the command
        os.environ["DRFKIT_DATA"] = str(Path(os.environ.get("DRFKIT_DATA") or "data").expanduser().absolute())
        os.environ["DRFKIT_CACHE"] = str(cache_folder().absolute())
    tasks, copies = [_task(notebook, values) for notebook in notebooks], set()
    for task in tasks:
        if task.notebook.resolve() in (task.unfinished.resolve(), copy := (task.folder / task.notebook.name).resolve()):
            raise ValueError(f"{task.notebook} is where the executed copy goes. Move it, or choose another out.")
        if copy in copies:
            raise ValueError(f"Two of the notebooks would be saved as {copy}. Rename one.")
        copies.add(copy)
    return tasks
