"""A table as text, whatever it came from. Each column keeps its different texts once, so a long one stays cheap."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import checks

ABSENT = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"))  # among numbers
SAMPLE = 200


def plain_name(name: object) -> str:
    """Column names match in any letter case, and with spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def is_unnamed(name: str) -> bool:
    """As pandas calls the column that its index was saved in."""
    return name.startswith("Unnamed: ")


def text_of(value: Any) -> str:
    """pandas makes floats of whole numbers as soon as one is missing."""
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else repr(float(value))
    if isinstance(value, str | int):
        return str(value).strip()
    return "" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value).strip()


@dataclass(frozen=True, eq=False)
class Cells:
    """Row i of a column holds texts[codes[i]]. The name of `places` says what they count: lines, rows or nodes."""

    name: str
    texts: list[str]
    codes: np.ndarray
    places: pd.Index
    typed: bool = False  # the numbers came as numbers, so no decimal mark is in doubt

    def __len__(self) -> int:
        return len(self.codes)

    def changed(self, change: Callable[[Any], str]) -> Cells:
        if (texts := list(map(change, self.texts))) == self.texts and all(type(text) is str for text in self.texts):
            return self
        codes, distinct = pd.factorize(np.array(texts, object))
        return replace(self, texts=distinct.tolist(), codes=codes[self.codes])

    def take(self, rows: np.ndarray) -> Cells:
        codes, kept = pd.factorize(self.codes[rows])
        return replace(self, texts=[self.texts[i] for i in kept], codes=codes, places=self.places[rows])

    def rows(self) -> np.ndarray:
        return np.array(self.texts, object)[self.codes]

    def holds(self, text: str) -> np.ndarray:
        return self.codes == self.texts.index(text) if text in self.texts else np.zeros(len(self), bool)

    def place(self, row: Any) -> str:
        return f"{self.places.name} {self.places[row]}"

    def quote(self, text: str) -> str:
        """For a message: the text, and where it first stands."""
        return f"{text!r} in column {self.name!r}, {self.place(self.holds(text).argmax())},"

    @functools.cached_property
    def present(self) -> np.ndarray:
        """Which of `texts` are not `ABSENT`."""
        return np.array([len(text) > 4 or text.casefold() not in ABSENT for text in self.texts], bool)

    @functools.cached_property
    def lines(self) -> str:
        """The present texts, a line each, for one pass of a pattern. Digits, signs and thousands have one spelling."""
        text = "\0".join(np.array(self.texts, object)[self.present]).replace("\n", "|").replace("\0", "\n")
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
        if " " in text or "'" in text:
            spaced = r"(?m)^\W{0,2}\d{1,3}(?:[ ']\d{3})+(?!\d)"
            text = re.sub(spaced, lambda match: re.sub("[ ']", "", match[0]), text)
        return text

    @property
    def sample(self) -> list[str]:
        """The first of the `lines`, from which a column's type is guessed before all are held to it."""
        return self.lines.split("\n", SAMPLE)[:SAMPLE]

    def mostly(self, pattern: str) -> bool:
        sample = self.sample
        return 2 * sum(len(text) < 100 and bool(re.fullmatch(pattern, text)) for text in sample) > len(sample)

    def quote_line(self, number: Any) -> str:
        return self.quote(self.texts[np.flatnonzero(self.present)[number]])

    def first_unlike(self, pattern: str, lines: str | None = None) -> str | None:
        """Quotes the first text whose line does not match. `lines` may be an edited form of this column's."""
        lines = self.lines if lines is None else lines
        odd = re.search(rf"(?m)^(?!(?:{pattern})$)", lines)
        return self.quote_line(lines.count("\n", 0, odd.start())) if odd else None

    def by_row(self, of_lines: np.ndarray) -> np.ndarray:
        """A value for each of the `lines` as one for each row, NaN where it is absent."""
        values = np.full(len(self.texts), np.nan)
        values[self.present] = of_lines
        return values[self.codes]


@dataclass(frozen=True)
class Table:
    """Without a header, the columns are called "column 1" and so on."""

    columns: dict[str, Cells]
    headed: bool = True
    above: list[list[str]] = field(default_factory=list)  # the rows passed over as titles
    separator: str = ""

    @classmethod
    def of(cls, columns: Iterable[Cells], **about: Any) -> Table:
        """Leaves out empty rows, and columns with neither a name nor a value."""
        named: dict[str, Cells] = {}
        for number, cells in enumerate(columns):
            if cells.name or any(cells.texts):
                cells = cells if cells.name else replace(cells, name=f"Unnamed: {number}")
                if named.setdefault(plain_name(cells.name), cells) is not cells:
                    raise ValueError(f"two columns are called {cells.name!r}.")
        table = cls({cells.name: cells for cells in named.values()}, **about)
        return table.take(~np.logical_and.reduce([cells.holds("") for cells in table])) if named else table

    def __len__(self) -> int:
        return len(next(iter(self), ()))

    def __iter__(self) -> Any:
        return iter(self.columns.values())

    @functools.cached_property
    def _spellings(self) -> dict[str, Cells]:
        return {plain_name(cells.name): cells for cells in self}

    def find(self, *names: str) -> Cells | None:
        """The first of these columns that the table has."""
        return next((self._spellings[key] for key in map(plain_name, names) if key in self._spellings), None)

    def __getitem__(self, name: str) -> Cells:
        cells = self.find(name)
        return self.columns[checks.known("column", name, self.columns)] if cells is None else cells

    def take(self, kept: np.ndarray) -> Table:
        return self if kept.all() else replace(self, columns={cells.name: cells.take(kept) for cells in self})

    def first_row(self) -> list[str]:
        return [cells.texts[cells.codes[0]] for cells in self]

    def under_first_row(self) -> Table:
        """The table whose header is this one's first row."""
        rest = self.take(np.arange(len(self)) > 0)
        named = (replace(cells, name=name) for cells, name in zip(rest, self.first_row(), strict=True))
        return Table.of(named, separator=self.separator)


def positional_names(count: int) -> list[str]:
    return [f"column {number + 1}" for number in range(count)]


def table_of_frame(frame: pd.DataFrame, unit: str = "row") -> Table:
    """An index that says anything becomes the first column. Columns that are only numbered count as no header."""
    headed = list(frame.columns) != list(range(frame.shape[1]))
    names = [str(name).strip() for name in frame.columns] if headed else positional_names(frame.shape[1])
    series = [column for _, column in frame.items()]
    if headed and (frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))):
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        levels = [level for level in levels if level.name is None or level.name not in frame.columns]
        names, series = [*(text_of(level.name) for level in levels), *names], [*levels, *series]
    places = pd.RangeIndex(len(frame), name=unit)

    def cells_of(name: str, values: Any) -> Cells:
        codes, distinct = pd.factorize(
            values.map(text_of) if _has_containers(values) else values, use_na_sentinel=False
        )
        items = distinct.tolist()
        typed = not any(isinstance(item, str) and item.strip().casefold() not in ABSENT for item in items)
        return Cells(name, items, codes, places, typed).changed(text_of)

    return Table.of(map(cells_of, names, series, strict=True), headed=headed)


def _has_containers(values: Any) -> bool:
    return values.dtype == object and not all(map(pd.api.types.is_hashable, values))
