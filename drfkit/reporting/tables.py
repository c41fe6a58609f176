"""The one way to draw a table, in Markdown and in LaTeX."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd


class Table(NamedTuple):
    shown: pd.DataFrame
    numbers: pd.DataFrame  # behind it, for the CSV
    notes: Sequence[str] = ()
    bold: Sequence[bool] = ()  # for each row, if any is


def escape(text: object) -> str:
    """Text that Markdown shows as it is. An underscore within a word needs no escape."""
    return re.sub(r"([\\`*|<\[\]$~&]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(text).split()))


def markdown(table: pd.DataFrame, bold: Sequence[bool] = ()) -> str:
    rows = [list(map(escape, table.columns)), ["---"] * table.shape[1]]
    for row, stressed in zip(table.itertuples(index=False), bold or [False] * len(table), strict=True):
        rows.append([f"**{text}**" if stressed and text[:1].isdigit() else text for text in map(escape, row)])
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
        .replace("†", r"$^\dagger$")
        .replace("ν", r"$\nu$")
        .replace("∞", r"$\infty$")
    )
