"""A saved model on new files."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..mpnndrf.model import MpnnDRF
from ..reporting import tables
from ..storage import write_text
from .read import read_graph


def predict(model_file: Path, edges: Path, nodes: Path | None, out: Path, **options: Any) -> pd.DataFrame:
    """Score new files with a saved model, and write the predictions as CSV. `options` are those of `read_graph`."""
    if out.exists() and any(out.samefile(file) for file in (model_file, edges, nodes) if file and file.exists()):
        raise ValueError(f"{out} is one of the inputs, which the predictions would replace. Name another file.")
    if out.is_dir():
        raise ValueError(f"out must be a file, but {out} is a folder.")
    model = MpnnDRF.load(model_file)
    predictions = model.predictions(read_graph(edges, nodes, like=model, **options))
    write_text(out, tables.csv(predictions))
    return predictions
