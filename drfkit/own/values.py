"""What a column's texts stand for: numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from ..datasets.targets import FEW
from .table import ABSENT, Cells

NUMBER = r"[+-]?(?:(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"
MEASURED = rf"(?P<before>[$€£¥₹]?) ?(?P<number>{NUMBER}) ?(?P<after>(?:[%°$€£¥₹]|[^\W\d])[^\s,]{{0,11}})?"  # $3, 40 kg
DECORATED = r"[^\w\n]*\d[\d.,]*[^\w\n]*"  # <5, (4), 3+
ISO_DATE = r"\d{4}(?:-\d\d-\d\d(?:[T ].+)?|/\d\d/\d\d(?: .+)?|-(?:0[1-9]|1[0-2]))"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
OTHER_DATE = (
    rf"\d\d?[./-]\d\d?[./-](?:\d\d|\d{{4}})(?:,? .+)?|(?:.* )?\d\d?:\d\d.*|(?:.*\W)?{MONTH}(?:\W.*)?\W(?:\d\d|\d{{4}})"
)
WHOLE = re.compile(r"[+-]?\d{1,40}(?:\.0*|,00?|(?:\.\d{1,40})?[eE]\+\d\d?)?")  # or nearly: see `whole_number`
TRUTH = {"false": "0", "true": "1"}
SAMPLE = 200  # texts, from which a column's type is guessed before all are held to it


def _mostly(pattern: str, texts: Sequence[str]) -> bool:
    return 2 * sum(len(text) < 100 and bool(re.fullmatch(pattern, text)) for text in texts) > len(texts)


def _first_unlike(pattern: str, cells: Cells, lines: str) -> str | None:
    """Where the first text stands whose line does not match."""
    if not (odd := re.search(rf"(?m)^(?!(?:{pattern})$)", lines)):
        return None
    return cells.quote(cells.texts[np.flatnonzero(cells.present)[lines.count("\n", 0, odd.start())]])


def is_boolean(cells: Cells) -> bool:
    return len(cells.lines) < 50 and set(cells.lines.casefold().split("\n")) <= TRUTH.keys()


def type_of(cells: Cells) -> tuple[str, str]:
    """One of "empty", "number", "date", "other date" and "text", and the unit that every number has.

    Raises if words stand among more numbers, since that is a slip more often than a category.
    """
    if not cells.lines:
        return "empty", ""
    if is_boolean(cells):
        return "number", ""
    sample = cells.lines.split("\n", SAMPLE)[:SAMPLE]
    for name, pattern in (("date", ISO_DATE), ("other date", OTHER_DATE)):
        if _mostly(pattern, sample):
            return name, ""
    if not _mostly(f"{MEASURED}|{DECORATED}", sample):
        return "text", ""
    if not (odd := _first_unlike(NUMBER, cells, cells.lines)):
        return "number", ""
    if not _mostly(NUMBER, sample):
        units = [match["before"] + (match["after"] or "") for text in sample if (match := re.fullmatch(MEASURED, text))]
        unit = max(units, key=units.count, default="")
        if not (odd := _first_unlike(NUMBER, cells, _without(unit, cells.lines))):
            return "number", unit
        if len(cells.texts) <= FEW and not _mostly(DECORATED, sample):  # 1st and 2nd, or 3 days and 1 year
            return "text", ""
    raise ValueError(f"{odd} is no number like the others. Correct it, or name the column in categorical or in ignore.")


def _without(unit: str, lines: str) -> str:
    return re.sub(rf"(?m)^{re.escape(unit)} ?| ?{re.escape(unit)}$", "", lines) if unit else lines


def _grouped(mark: str, decimal: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{decimal}]\d+)?"


def decimal_mark(columns: Sequence[tuple[Cells, str]], separator: str) -> str | None:
    """The one mark that a table's numbers use, each column with its unit. None if they have none.

    1,234 alone could be either. So could 1.234 beside 950, where semicolons suggest a decimal comma.
    """
    written = [(cells, _without(unit, cells.lines)) for cells, unit in columns if not cells.typed]
    points, commas = ([(cells, lines) for cells, lines in written if mark in lines] for mark in ".,")

    def all_grouped(marked: list[tuple[Cells, str]], mark: str, other: str) -> bool:
        return not any(_first_unlike(rf"[^{mark}\n]*|{_grouped(mark, other)}", *column) for column in marked)

    doubtful = ""
    if commas and (points or all_grouped(commas, ",", ".")):
        doubtful = ","
    elif points and separator == ";" and all_grouped(points, ".", ","):
        doubtful = "." * any(re.search(r"(?m)^[+-]?[1-9]\d*$", lines) for _, lines in points)
    if doubtful:
        where = _first_unlike(rf"[^{doubtful}\n]*", *(commas or points)[0])
        raise ValueError(
            f"{where} may have a decimal {'comma' if commas else 'point'} or a thousands separator. "
            "Pass decimal=',' or decimal='.'."
        )
    return "," if commas else "." if points else None


def _by_row(cells: Cells, present: np.ndarray) -> np.ndarray:
    values = np.full(len(cells.texts), np.nan)
    values[cells.present] = present
    return values[cells.codes]


def numbers(cells: Cells, decimal: str | None, unit: str = "") -> np.ndarray:
    """A float for each row, NaN where it is absent. True and false are 1 and 0."""
    if not cells.lines:
        return np.full(len(cells), np.nan)
    if is_boolean(cells):
        return _by_row(cells, np.array([text == "true" for text in cells.lines.casefold().split("\n")]))
    lines, (decimal, other) = _without(unit, cells.lines), ",." if decimal == "," and not cells.typed else ".,"
    if other in lines:
        lines = re.sub(rf"(?m)^{_grouped(other, decimal)}$", lambda match: match[0].replace(other, ""), lines)
    texts = lines.replace(other, "x").replace("_", "x").replace(decimal, ".").split("\n")
    try:
        values = np.array(texts, object).astype(float)
    except ValueError:
        values = pd.to_numeric(np.array(texts, object), errors="coerce").astype(float)
    if (bad := ~(np.abs(values) < np.finfo(np.float32).max)).any():
        where = cells.quote(cells.texts[np.flatnonzero(cells.present)[bad.argmax()]])
        form = f"in {unit!r} " * bool(unit) + f"with the decimal mark {decimal!r}"
        raise ValueError(f"{where} is no finite number {form}. Correct it, or pass decimal.")
    return _by_row(cells, values)


def days(cells: Cells) -> np.ndarray:
    """Since 1970, for each row, NaN where it is absent."""
    if not cells.lines:
        return np.full(len(cells), np.nan)
    times = pd.to_datetime(cells.lines.split("\n"), format="ISO8601", utc=True, errors="coerce")
    if (odd := _first_unlike(ISO_DATE, cells, cells.lines)) or times.hasnans:
        where = odd or cells.quote(cells.texts[np.flatnonzero(cells.present)[times.isna().argmax()]])
        raise ValueError(f"{where} is no date like 2024-01-31. Correct it, or name the column in ignore.")
    return _by_row(cells, ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy())


def whole_number(text: str) -> str | None:
    """7 for 7.0 and 7e+00, as programs write whole numbers that they hold as floats. None for any other text."""
    if not WHOLE.fullmatch(text) or (value := Decimal(text.replace(",", "."))) != value.to_integral_value():
        return None
    return str(int(value))


def category_key(text: str) -> str:
    """What the spellings of one category have in common."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("\u2212", "-").casefold().split())
    return TRUTH.get(plain) or whole_number(plain) or plain


def categories_of(cells: Cells, exact: bool, blank: Collection[str] = ("",)) -> tuple[str, ...]:
    """Each in its commonest spelling, in order. Letter case tells two apart only if `exact`.

    Of two, one that negates the other comes first, so that the second is the positive class.
    """
    numeric = bool(cells.lines) and not _first_unlike(NUMBER, cells, cells.lines)
    spellings: dict[str, str] = {}
    for number in np.argsort(-np.bincount(cells.codes, minlength=len(cells.texts)), kind="stable"):
        if (text := cells.texts[number]).casefold() not in (ABSENT if numeric else blank):
            name = text if text.isdecimal() else whole_number(text) or text
            spellings.setdefault(name if exact else category_key(text), name)
    whole = numeric and all(map(whole_number, spellings.values()))
    names = sorted(spellings.values(), key=lambda name: (int(name) if whole else category_key(name), name))
    if len(names) == 2 and re.fullmatch(rf"(?i)(?:in|im|un|non|not|no)[\W_]?{re.escape(names[0])}", names[1]):
        names.reverse()
    return tuple(names)


def category_numbers(cells: Cells, categories: Sequence[str]) -> np.ndarray:
    """For each of `cells.texts`, its place among the categories, or -1. Another spelling counts if none is exact."""
    places = {name: place for place, name in enumerate(categories)}
    keys = {category_key(name): place for name, place in reversed(places.items())}
    return np.array([places[text] if text in places else keys.get(category_key(text), -1) for text in cells.texts], int)
