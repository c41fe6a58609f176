"""The `drfkit` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .locations import NOTEBOOKS

if TYPE_CHECKING:
    from .plans import Plan

app = typer.Typer(help="Regenerate the papers' tables and figures.", no_args_is_help=True, add_completion=False)

Notebooks = Annotated[list[str] | None, typer.Argument(help="Names, or paths of edited copies. Default: all.")]
Profile = Annotated[str, typer.Option(help="demo (generated data), quick or paper.")]
Parameters = Annotated[
    list[tuple[str, str]] | None, typer.Option("-p", "--parameter", metavar="NAME VALUE", help="A notebook parameter.")
]
Out = Annotated[Path, typer.Option(help="The reports folder.")]
Force = Annotated[bool, typer.Option("--force", help="Train finished runs again.")]


@contextmanager
def _plain_errors() -> Iterator[None]:
    from .launch import NotebookFailed

    try:
        yield
    except (ValueError, OSError, NotebookFailed) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error


def _prepare(
    notebooks: list[str] | None, parameters: list[tuple[str, str]] | None, **options: Any
) -> list[tuple[Path, dict[str, Any], "Plan"]]:
    """Each notebook's file, parameters and plan. Everything is checked here, before any kernel starts."""
    from . import checks
    from .launch import declared_parameters
    from .plans import PLANS

    files = {}
    for given in map(Path, notebooks or PLANS):
        name = checks.known("notebook", given.stem, PLANS)
        files[name] = given if given.suffix == ".ipynb" else NOTEBOOKS / f"{name}.ipynb"
    declared = {name: declared_parameters(file) for name, file in files.items()}
    legal = dict.fromkeys(parameter for names in declared.values() for parameter in names)
    values = options | {checks.known("parameter", name, legal): value for name, value in parameters or ()}
    own = {name: {key: value for key, value in values.items() if key in declared[name]} for name in files}
    return [(file, own[name], PLANS[name](**own[name])) for name, file in files.items()]


@app.command()
def run(
    notebooks: Notebooks = None,
    profile: Profile = "demo",
    parameter: Parameters = None,
    out: Out = Path("reports"),
    force: Force = False,
) -> None:
    """Execute notebooks and write their reports. Finished runs are reused."""
    from . import datasets
    from .launch import launch

    with _plain_errors():
        work = _prepare(notebooks, parameter, profile=profile, out=str(out), force=force)
        datasets.require(job.cell.dataset for _, _, plan in work for job in plan.jobs)
        for file, parameters, plan in work:
            typer.echo(f"Running {plan.notebook}, profile {plan.request.profile}")
            launch(file, plan.folder / file.name, parameters)


@app.command()
def status(
    notebooks: Notebooks = None,
    profile: Profile = "demo",
    parameter: Parameters = None,
    out: Out = Path("reports"),
    force: Force = False,
) -> None:
    """Show the runs done and missing, the data to fetch, and the time that is left."""
    from .reporting.status import describe

    with _plain_errors():
        for _, _, plan in _prepare(notebooks, parameter, profile=profile, out=str(out), force=force):
            typer.echo(describe(plan))
