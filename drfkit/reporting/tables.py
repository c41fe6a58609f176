"""The one way to draw a table, in Markdown and in LaTeX."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from .. import datasets


def score_text(cell: Any, decimals: int = 2) -> str:
    """Mean ± deviation (runs)."""
    if pd.isna(cell.mean):
        return cell.note
    deviation = "" if pd.isna(cell.std) else f" ± {cell.std:.{decimals}f}"
    return f"{cell.mean:.{decimals}f}{deviation}" + ("" if pd.isna(cell.runs) else f" ({cell.runs})")


def comparison(tidy: pd.DataFrame, text: Callable[[Any], str] = score_text) -> pd.DataFrame:
    """Lay out `results.side_by_side`: a row for each model and source, a column for each data set or target."""
    titles = [datasets.title(name) for name in tidy.column.cat.categories]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for cell in tidy.itertuples():
        row = rows.setdefault((cell.model, cell.source), {"Model": cell.model, "Source": cell.source})
        row[datasets.title(cell.column)] = text(cell)
    return pd.DataFrame(rows.values(), columns=["Model", "Source", *titles]).fillna("–")


def escape(text: object) -> str:
    """Text that Markdown shows as it is. An underscore within a word needs no escape."""
    return re.sub(r"([\\`*|<\[\]$~&]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(text).split()))


def markdown(table: pd.DataFrame) -> str:
    rows = [
        map(escape, table.columns),
        ["---"] * table.shape[1],
        *(map(escape, row) for row in table.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"(?s)=|[+@-].*[(|!]", value) else value

    texts = table.select_dtypes(exclude="number").columns
    return table.assign(**{name: table[name].map(inert) for name in texts}).rename(columns=inert).to_csv(index=False)


def latex(table: pd.DataFrame) -> str:
    """Needs the booktabs package."""
    return (
        table.to_latex(index=False, escape=True)
        .replace("±", r"$\pm$")
        .replace("–", "--")
        .replace("ν", r"$\nu$")
        .replace("∞", r"$\infty$")
    )
