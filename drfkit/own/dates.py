"""Dates as numbers of days, where a column's values leave only one way to read them."""

import numpy as np
import pandas as pd

from .table import Cells

ISO = r"\d{4}(?:-\d\d-\d\d(?:[T ].+)?|/\d\d/\d\d(?: .+)?|-(?:0[1-9]|1[0-2]))"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
OTHER = (
    rf"\d\d?[./-]\d\d?[./-](?:\d\d|\d{{4}})(?:,? .+)?|(?:.* )?\d\d?:\d\d(?:\W.*)?"
    rf"|(?:[\d\W]*|\w+, [\d ]*){MONTH}\W[\d\W]*\d\d"
)
DAYS: tuple[str, ...] = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d-%b-%Y", "%d/%m/%y", "%m/%d/%y")
DAYS += tuple(form.format(month) for month in ("%b", "%B") for form in ("%d {} %Y", "{} %d, %Y", "{} %Y"))
FORMATS = [day + time for day in DAYS for time in ("", " %H:%M", " %H:%M:%S")]


def holds_dates(cells: Cells) -> bool:
    return cells.mostly(f"{ISO}|{OTHER}")


def _days(texts: list[str], form: str) -> np.ndarray:
    times = pd.to_datetime(texts, format=form or "ISO8601", utc=True, errors="coerce")
    return ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def format_of(cells: Cells) -> str | None:
    """Empty for ISO dates. None if no format fits them all, or if two do and disagree, as they do on 01/02/2024."""
    if cells.mostly(ISO):
        return ""
    plausible = [form for form in FORMATS if not np.isnan(_days(cells.sample[:3], form)).any()]
    readings = {form: _days(cells.lines.split("\n"), form) for form in plausible}
    fitting = [form for form, values in readings.items() if not np.isnan(values).any()]
    return fitting[0] if len({readings[form].tobytes() for form in fitting}) == 1 else None


def days(cells: Cells, form: str) -> np.ndarray:
    """Since 1970, for each row, NaN where it is absent. ISO dates are always understood."""
    if not cells.lines:
        return np.full(len(cells), np.nan)
    form = "" if cells.mostly(ISO) else form
    odd = not form and cells.first_unlike(ISO)
    if odd or np.isnan(values := _days(cells.lines.split("\n"), form)).any():
        where, example = odd or cells.quote_line(np.isnan(values).argmax()), pd.Timestamp("2024-01-31")
        raise ValueError(
            f"{where} is no date like {example:{form or '%Y-%m-%d'}}. Correct it, or name the column in ignore."
        )
    return cells.by_row(values)
