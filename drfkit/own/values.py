"""What a column's texts stand for: numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from ..datasets.targets import FEW
from . import dates
from .table import ABSENT, Cells

NUMBER = r"[+-]?(?:(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"
CURRENCY = r"[$€£¥₹]|(?:EUR|USD|GBP|CHF|JPY)(?= )"
MEASURED = rf"[+-]?({CURRENCY})? ?{NUMBER} ?((?:[%°$€£¥₹]|[^\W\d])[^\s,]{{0,11}}(?: [a-z]+)?)?"  # $3, 40 kg, 9 sq m
DOTTED = r"(?!\d{1,3}(?:\.\d{3})+$)\d+(?:\.\d+){2,}"  # a version or an address
DECORATED = r"[^\w\n]*\d[\d.,]*[^\w\n]*"  # <5, (4), 3+
WHOLE = re.compile(r"[+-]?\d{1,40}(?:\.0*|,00?|(?:\.\d{1,40})?[eE]\+\d\d?)?")  # or nearly: see `whole_number`
OTHER_MARK = {".": ",", ",": "."}
TRUTH = {"false": "0", "true": "1"}


def is_boolean(cells: Cells) -> bool:
    return len(cells.lines) < 50 and set(cells.lines.casefold().split("\n")) <= TRUTH.keys()


def type_of(cells: Cells) -> tuple[str, str]:
    """One of "empty", "number", "date", "unclear date" and "text"; and every number's unit, or every date's format.

    Raises if words stand among more numbers, since that is a slip more often than a category.
    """
    if not cells.lines:
        return "empty", ""
    if is_boolean(cells):
        return "number", ""
    if dates.holds_dates(cells):
        form = dates.format_of(cells)
        return ("unclear date", "") if form is None else ("date", form)
    if not cells.mostly(f"{MEASURED}|{DECORATED}") or cells.mostly(DOTTED):
        return "text", ""
    if not (odd := cells.first_unlike(NUMBER)):
        return "number", ""
    if not cells.mostly(NUMBER):
        units = ["".join(match.groups("")) for text in cells.sample if (match := re.fullmatch(MEASURED, text))]
        unit = max(units, key=units.count, default="")
        if not (odd := cells.first_unlike(NUMBER, _without(unit, cells.lines))):
            return "number", unit
        like_codes = len(set(units)) > 2 and cells.mostly(r"\w+")  # 12A, 7f3e
        if like_codes or (len(cells.texts) <= FEW and not cells.mostly(DECORATED)):  # or 3 days and 1 year
            return "text", ""
    raise ValueError(f"{odd} is no number like the others. Correct it, or name the column in categorical or in ignore.")


def _without(unit: str, lines: str) -> str:
    pattern = re.escape(unit.removesuffix("s")) + "s?" if len(unit) > 3 else re.escape(unit)  # 1 year, 2 years
    return re.sub(rf"(?m)^([+-]?){pattern} ?| ?{pattern}$", r"\1", lines) if unit else lines


def _grouped(mark: str, decimal: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{decimal}]\d+)?"


class Marks:
    """The points and commas in a table's numbers. Each column comes with its unit."""

    def __init__(self, columns: Sequence[tuple[Cells, str]]) -> None:
        written = [(cells, _without(unit, cells.lines)) for cells, unit in columns if not cells.typed]
        self.columns = {mark: [(cells, lines) for cells, lines in written if mark in lines] for mark in OTHER_MARK}

    def has(self, mark: str | None) -> bool:
        return bool(self.columns.get(mark or ""))

    def _anywhere(self, mark: str, pattern: str) -> bool:
        return any(re.search(pattern, lines) for _, lines in self.columns[mark])

    def _may_group(self, mark: str) -> bool:
        pattern = rf"[^{mark}\n]*|{_grouped(mark, OTHER_MARK[mark])}"
        return self.has(mark) and not any(cells.first_unlike(pattern, lines) for cells, lines in self.columns[mark])

    def _groups(self, mark: str) -> bool:
        """Beyond doubt, as the comma does in 1,234.5."""
        return self._anywhere(mark, rf"[{mark}]\d{{3}}[{OTHER_MARK[mark]}]\d") and self._may_group(mark)

    def _doubt(self, mark: str) -> ValueError:
        cells, lines = self.columns[mark][0]
        where, name = cells.first_unlike(rf"[^{mark}\n]*", lines), "comma" if mark == "," else "point"
        return ValueError(
            f"{where} may have a decimal {name} or a thousands separator. Pass decimal=',' or decimal='.'."
        )

    def decimal(self, separator: str) -> str | None:
        """The one decimal mark, or None if no number has a mark.

        1,234 alone could be either. So could 1.234 beside 950, where semicolons suggest a decimal comma.
        """
        if grouping := [mark for mark in OTHER_MARK if self._groups(mark)]:
            return OTHER_MARK[grouping[0]]
        if self.has(",") and (self.has(".") or self._may_group(",")):
            raise self._doubt(",")
        if separator == ";" and self._may_group(".") and self._anywhere(".", r"(?m)^[+-]?[1-9]\d*$"):
            raise self._doubt(".")
        return next(filter(self.has, OTHER_MARK), None)

    def decimal_like(self, decimal: str | None, grouped: bool, separator: str) -> str | None:
        """For a model whose table had this mark, and had thousands `grouped` or not. Another mark must be plain."""
        if decimal and not self.has(OTHER_MARK[decimal]):
            return decimal
        if decimal and self._may_group(other := OTHER_MARK[decimal]):
            if grouped or self._groups(other):
                return decimal
            raise self._doubt(other)
        return self.decimal(separator)


def numbers(cells: Cells, decimal: str | None, unit: str = "") -> np.ndarray:
    """A float for each row, NaN where it is absent. True and false are 1 and 0."""
    if not cells.lines:
        return np.full(len(cells), np.nan)
    if is_boolean(cells):
        return cells.by_row(np.array([text == "true" for text in cells.lines.casefold().split("\n")]))
    lines, (decimal, other) = _without(unit, cells.lines), ",." if decimal == "," and not cells.typed else ".,"
    if other in lines:
        lines = re.sub(rf"(?m)^{_grouped(other, decimal)}$", lambda match: match[0].replace(other, ""), lines)
    texts = lines.replace(other, "x").replace("_", "x").replace(decimal, ".").split("\n")
    try:
        values = np.array(texts, object).astype(float)
    except ValueError:
        values = pd.to_numeric(np.array(texts, object), errors="coerce").astype(float)
    if (bad := ~(np.abs(values) < np.finfo(np.float32).max)).any():
        where = cells.quote_line(bad.argmax())
        form = f"in {unit!r} " * bool(unit) + f"with the decimal mark {decimal!r}"
        raise ValueError(f"{where} is no finite number {form}. Correct it, or pass decimal.")
    return cells.by_row(values)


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
    numeric = bool(cells.lines) and not cells.first_unlike(NUMBER)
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
