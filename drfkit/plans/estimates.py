"""What a run will cost, from the records of those that ran."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..locations import REFERENCE
from ..runs import Cell, read_cell


def _work(cell: Cell, record: dict[str, Any]) -> float:
    """Relative cost within a row. A search epoch's fixed part is worth about four layers."""
    settings = cell.settings
    if "train_graphs" in settings:  # these train for all their epochs, unless they stop early, at perhaps 200
        epochs = min(settings["epochs"], 200) if settings["stop_after"] else settings["epochs"]
        return epochs * (settings["train_graphs"] or record["training_graphs"])
    epochs = min(settings["epochs"], 2.5 * (settings["patience"] or np.inf)) if "patience" in settings else 1
    return epochs * sum(4 + depth for depth in np.atleast_1d(settings.get("layers", 0)))


def seconds_a_run(cell: Cell, out: Path, alike: Iterable[Cell] = ()) -> float:
    """From the cell's own records, else the reference's, else scaled from those of cells `alike`. NaN if none."""
    for known in (cell, *alike):
        for folder in (out, REFERENCE):
            if records := read_cell(folder, known).values():
                return float(np.median([r["seconds"] * _work(cell, r) / _work(known, r) for r in records]))
    return float("nan")
