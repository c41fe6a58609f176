"""Redraw the notebooks' outputs, the reference's reports and the README's table, from the reference's records."""

import re
import sys

import nbformat
from nbclient import NotebookClient

from drfkit import plans
from drfkit.locations import NOTEBOOKS, REFERENCE
from drfkit.reporting.scoreboard import Scoreboard

README = NOTEBOOKS.parent / "README.md"


def redraw(name: str) -> None:
    """In place, and with nothing that differs from one execution to the next."""
    notebook = nbformat.read(path := NOTEBOOKS / f"{name}.ipynb", as_version=4)
    metadata = dict(notebook.metadata)
    options = {"record_timing": False, "coalesce_streams": True, "store_widget_state": False}
    NotebookClient(notebook, resources={"metadata": {"path": NOTEBOOKS}}, **options).execute()
    notebook.metadata = metadata
    nbformat.write(notebook, path)


def headlines() -> str:
    return Scoreboard(REFERENCE).headlines({name: f"notebooks/{name}.ipynb" for name in plans.EXPERIMENTS})


if __name__ == "__main__":
    for name in sys.argv[1:] or plans.EXPERIMENTS:
        print(f"Redrawing {name}", flush=True)
        redraw(name)
    text = re.sub(r"(?m)^\| Work \| Claim \|.*(\n\|.*)*", lambda _: headlines(), README.read_text(encoding="utf-8"))
    README.write_text(text, encoding="utf-8")
