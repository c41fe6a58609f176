"""Execute a notebook with papermill, in a kernel of the interpreter that is running."""

import ast
import logging
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from IPython.core.inputtransformer2 import TransformerManager
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from . import checks
from .locations import NOTEBOOKS
from .plans import EXPERIMENTS, Plan

KERNEL = "drfkit-launcher"
# Python otherwise spends seconds searching torch for garbage, as it is imported and again at exit.
LESS_COLLECTING = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze); del atexit, gc"
LONGEST_TMPDIR = 70  # bytes; a socket's whole path may have 103 on macOS
# papermill takes an annotated parameter for an unknown one, and `launch` itself reports a kernel's death.
NOISE = ("Passed unknown parameter", "Kernel died")

logging.getLogger("papermill").addFilter(lambda entry: not entry.getMessage().startswith(NOISE))


def _literal(path: Path) -> str:
    """papermill reads a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def declared_parameters(notebook: Path) -> list[str]:
    """The names assigned in the cell tagged `parameters`."""
    try:
        cells = nbformat.read(notebook, as_version=4).cells
    except (ValueError, nbformat.ValidationError) as error:
        raise ValueError(f"{notebook} is not a notebook: {error}") from None
    source = next((cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ())), "")
    try:
        statements = ast.parse(TransformerManager().transform_cell(source)).body
    except SyntaxError as error:
        raise ValueError(f"The parameters cell of {notebook} is not Python: {error}") from None
    parts = (part for line in statements if isinstance(line, ast.Assign | ast.AnnAssign) for part in ast.walk(line))
    return [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def launch(notebook: Path, executed: Path, parameters: dict[str, Any]) -> str:
    """Run `notebook`, save it as `executed`, and pass on what it prints. Returns what went wrong, if anything."""
    print(f"Running {notebook.stem}", flush=True)
    executed.parent.mkdir(parents=True, exist_ok=True)
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > LONGEST_TMPDIR
    with tempfile.TemporaryDirectory(dir="/tmp" if too_long else None) as folder:
        # The kernel named python3 may belong to another environment.
        quiet = ["--IPKernelApp.log_level=CRITICAL"]  # or it reports its own shutdown as an error
        write_kernel_spec(
            Path(folder) / "kernels" / KERNEL, extra_arguments=[*quiet, f"--IPKernelApp.exec_lines={LESS_COLLECTING}"]
        )
        os.environ["JUPYTER_PATH"] = folder
        sockets = {"transport": "ipc", "ip": f"{folder}/socket"} if os.name == "posix" else {}  # private, unlike ports
        try:
            papermill.execute_notebook(
                _literal(notebook),
                _literal(executed),
                parameters,
                kernel_name=KERNEL,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
                config=Config(KernelManager=Config(sockets)),
            )
        except papermill.PapermillExecutionError as error:
            return f"{error.ename}: {error.evalue}\nThe traceback is in {executed}."
        except DeadKernelError:
            return f"The kernel of {notebook.stem} died, perhaps for lack of memory. Its finished runs are kept."
    return ""


class Task(NamedTuple):
    """A notebook to execute. It has a `plan` if it is that of a registered experiment."""

    notebook: Path
    parameters: dict[str, Any]
    folder: Path
    plan: Plan | None

    @property
    def unfinished(self) -> Path:
        """A report may replace its folder whole, so the executed copy joins it only at the end, if it ran."""
        return self.folder.with_name(f"{self.folder.name}.ipynb")

    @property
    def finished(self) -> Path:
        return self.folder / self.notebook.name

    def run(self) -> str:
        if not (failure := launch(self.notebook, self.unfinished, self.parameters)):
            self.folder.mkdir(exist_ok=True)
            self.unfinished.replace(self.finished)
        return failure


def _task(notebook: Path, parameters: dict[str, Any], defaults: dict[str, Any]) -> Task:
    if notebook.stem in EXPERIMENTS:
        plan = EXPERIMENTS[notebook.stem](**parameters)
        return Task(notebook, parameters, plan.folder, plan)
    profile, out = ((defaults | parameters)[name] for name in ("profile", "out"))
    name = "-".join(map(str, filter(None, [notebook.stem, parameters.get("tag")])))
    return Task(notebook, parameters, Path(out).expanduser() / profile / name, None)


def prepare(notebooks: list[str], defaults: dict[str, Any], given: Iterable[tuple[str, Any]]) -> list[Task]:
    """Each notebook gets the parameters that it declares. All is checked here, before any kernel starts."""
    files = [
        Path(name) if name.endswith(".ipynb") else NOTEBOOKS / f"{checks.known('notebook', name, EXPERIMENTS)}.ipynb"
        for name in notebooks or sorted(EXPERIMENTS, key=lambda name: EXPERIMENTS[name].rank)
    ]
    declared = {file: declared_parameters(file) for file in files}
    legal = dict.fromkeys(["out", *(parameter for names in declared.values() for parameter in names)])
    values = {checks.known("parameter", name, legal): value for name, value in given}
    passed = {name: defaults[name] for name in ("profile", "out")} | values
    tasks = [
        _task(file, {name: passed[name] for name in passed if name in names}, passed)
        for file, names in declared.items()
    ]
    for task in tasks:
        if task.notebook.resolve() in (task.unfinished.resolve(), task.finished.resolve()):
            raise ValueError(f"{task.notebook} is where the executed copy goes. Move it, or choose another out.")
    return tasks
