"""The `drfkit` command."""

import gc
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .locations import NOTEBOOKS, REFERENCE

if TYPE_CHECKING:
    from .tasks import Task

DEMOS_AT_ONCE = 4

app = typer.Typer(help="Regenerate the papers' tables and figures.", no_args_is_help=True, add_completion=False)

Notebooks = Annotated[list[str] | None, typer.Argument(help="Names, or paths of any notebooks. Default: all.")]
Profile = Annotated[
    str | None, typer.Option(help="demo (generated data, the default), quick, paper, or reference (trains nothing).")
]
Parameters = Annotated[
    list[tuple[str, str]] | None, typer.Option("-p", "--parameter", metavar="NAME VALUE", help="A notebook parameter.")
]
Out = Annotated[Path, typer.Option(help="The reports folder.")]
Force = Annotated[bool, typer.Option("--force", help="Train finished runs again.")]
Jobs = Annotated[int | None, typer.Option(help="Processes that share the cores, and with -p device cuda the GPUs.")]
Slurm = Annotated[str | None, typer.Option(metavar="FILE", help="Train on Slurm, with the settings in this TOML file.")]


def main() -> None:
    gc.set_threshold(50_000)  # importing torch otherwise spends seconds collecting garbage
    os.environ["PYTHONIOENCODING"] = "utf-8"  # on Windows, redirected output could otherwise not hold a ν
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="drfkit")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error


def _prepare(notebooks: list[str] | None, parameters: list[tuple[str, str]] | None, **options: Any) -> list[Task]:
    from .tasks import prepare

    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return prepare(notebooks or [], [*given.items(), *(parameters or ())])


@app.command()
def run(
    notebooks: Notebooks = None,
    profile: Profile = None,
    parameter: Parameters = None,
    out: Out = Path("reports"),
    jobs: Jobs = None,
    slurm: Slurm = None,
    force: Force = False,
) -> None:
    """Execute notebooks, drfkit's or your own, and write their reports. Finished runs are reused."""
    import joblib

    from . import datasets

    with _plain_errors():
        tasks = _prepare(notebooks, parameter, profile=profile, out=str(out), force=force, jobs=jobs, slurm=slurm)
        datasets.require(job.cell.dataset for task in tasks if task.plan for job in task.plan.jobs)
        # Demos spend their time importing and compiling, on one core, so several run at once.
        demos = {task.folder for task in tasks if task.plan and task.plan.request.profile == "demo"}
        light = len(demos) == len(tasks) > 1 and jobs in (None, 1)
        parallel = joblib.Parallel(min(joblib.cpu_count(), DEMOS_AT_ONCE) if light else 1, batch_size=1)
        try:
            failures = list(filter(None, parallel(joblib.delayed(task._replace(plan=None).run)() for task in tasks)))
        except KeyboardInterrupt:
            typer.echo("Interrupted. The finished runs are kept, and the same command resumes.", err=True)
            raise
        if failures:
            raise ValueError("\n".join(failures))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A model.pt, as your_graph writes it.")],
    edges: Annotated[Path, typer.Argument(help="The edges, a whole graph, or molecules.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV to write.")],
    nodes: Annotated[Path | None, typer.Argument(help="The node table, if the model needs one.")] = None,
    id: Annotated[str | None, typer.Option(help="The column of ids, if it has another name now.")] = None,
    ends: Annotated[str | None, typer.Option(metavar="A,B", help="Likewise, those of an edge's ends.")] = None,
    decimal: Annotated[str | None, typer.Option(help="'.' or ',', where the numbers leave it open.")] = None,
    encoding: Annotated[str, typer.Option(help="Of the files.")] = "utf-8-sig",
    plugins: Annotated[
        list[Path] | None, typer.Option(help="A Python file with a rewiring that the model uses.")
    ] = None,
) -> None:
    """Score new files with a saved model: ids, classes or values, and probabilities."""
    from .own import predicting
    from .runs.plugins import load_plugin

    with _plain_errors(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        for plugin in plugins or ():
            load_plugin(plugin)
        options = {"id": id, "ends": ends and ends.split(","), "decimal": decimal, "encoding": encoding}
        typer.echo(f"Wrote {len(predicting.predict(model, edges, nodes, out, **options)):,} predictions to {out}.")


@app.command()
def status(
    notebooks: Notebooks = None,
    profile: Profile = None,
    parameter: Parameters = None,
    out: Out = Path("reports"),
    jobs: Jobs = None,
    slurm: Slurm = None,
    force: Force = False,
) -> None:
    """Show the runs done and missing, the data to fetch, and the time that is left."""
    from .reporting.status import describe

    with _plain_errors():
        for task in _prepare(notebooks, parameter, profile=profile, out=str(out), force=force, jobs=jobs, slurm=slurm):
            typer.echo(describe(task.plan) if task.plan else f"{task.notebook.stem}: only running it lists its runs")


@app.command()
def verify(
    notebooks: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    out: Annotated[Path | None, typer.Option(help="The reports folder. Default: the reference.")] = None,
) -> None:
    """Score the weights that full runs on LRGB and QM9 kept, and compare with their records."""
    from . import checks
    from .plans import EXPERIMENTS
    from .runs.verify import verify

    with _plain_errors():
        folder, states = out or REFERENCE, []
        names = [checks.known("notebook", Path(name).stem, EXPERIMENTS) for name in notebooks or EXPERIMENTS]
        if not (folder / "runs").is_dir():
            raise ValueError(f"{folder} holds no records: it has no folder named runs.")
        full = [(EXPERIMENTS[name], profile) for name in names for profile in EXPERIMENTS[name].real_profiles[:1]]
        for finding in verify([entry for experiment, profile in full for entry in experiment.entries(profile)], folder):
            typer.echo(finding)
            states.append(finding.state)
        verified, failed = states.count("ok"), states.count("FAILED")
        if failed:
            raise ValueError(f"{failed} of {verified + failed} runs could not be verified.")
        if verified:
            typer.echo(f"Verified {verified} runs.")
        else:
            typer.echo(f"Nothing to verify in {folder}: only full runs on LRGB and QM9 keep their weights.")


@app.command()
def data(
    names: Annotated[list[str] | None, typer.Argument(help="Data sets to fetch. Default: only list.")] = None,
) -> None:
    """Fetch data sets into DRFKIT_DATA and verify them, or list what is there."""
    from . import checks, datasets

    with _plain_errors():
        sources = {name: source for name, source in datasets.CATALOGUE.items() if isinstance(source, datasets.Source)}
        named, problems = [checks.known("data set", datasets.canonical(name), sources) for name in names or ()], []
        for name in named or sources:
            source = sources[name]
            try:
                if named:
                    source.fetch()
                if changed := source.changed():
                    raise ValueError(changed)
                if named:
                    source.tensors()
                state = "missing" if source.missing() else "verified" if named else "present"
            except ValueError as error:
                state = "FAILED"
                problems.append(str(error))
            typer.echo(f"{name:<18}{state:<10}{source.path}")
        if problems:
            raise ValueError("\n".join(problems))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy the notebooks into a folder, to read and edit. Files that are there already stay as they are."""
    with _plain_errors():
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in sorted(NOTEBOOKS.glob("*.ipynb")):
            kept = (target := folder / notebook.name).exists()
            if not kept:
                shutil.copyfile(notebook, target)
            typer.echo(f"{'Kept your' if kept else 'Wrote'} {target}")


@app.command()
def work(
    minutes: Annotated[float, typer.Option(help="When to stop.")],
    device: Annotated[str, typer.Option(help="cuda, cuda:1 or cpu.")] = "cuda",
    out: Out = Path("reports"),
    jobs: Annotated[int, typer.Option(help="Processes that share the cores or the GPUs.")] = 1,
) -> None:
    """Train missing runs, most valuable first, for a limited time. On a GPU, check the Triton kernels first."""
    from . import backlog

    with _plain_errors():
        backlog.work(minutes, out, device, jobs)
