"""What the user said about a table's columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .table import Table

ID_WORDS = ("id", "ids", "uid", "uuid", "guid", "key", "index", "idx", "no", "nr", "num", "number", "row")


def last_word(name: str) -> str:
    """id, of user_id, userId and User ID."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return words[-1].lower() if words else "number" * ("#" in name)


def names_of(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(dict.fromkeys(map(str, given if several else () if given is None else [given])))


@dataclass(frozen=True)
class Choices:
    """The arguments of `read_graph` that have these names."""

    labels: tuple[str, ...]
    id: str | None
    features: tuple[str, ...] | None
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    ignore: tuple[str, ...]
    split: str | None
    decimal: str | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.split, str | None):
            raise ValueError(f"split must name a column, not {self.split!r:.60}.")
        for first, second in (("categorical", "numeric"), ("labels", "ignore"), ("features", "ignore")):
            if both := set(getattr(self, first) or ()) & set(getattr(self, second)):
                raise ValueError(f"the column {both.pop()!r} cannot be in both {first.removesuffix('s')} and {second}.")

    def spelled_as_in(self, table: Table) -> Choices:
        """Refuses a name that the table lacks."""
        lists = {name: getattr(self, name) for name in ("labels", "features", "categorical", "numeric", "ignore")}
        spelled: dict[str, Any] = {
            name: names and names_of([table[column].name for column in names]) for name, names in lists.items()
        }
        return replace(self, **spelled, id=self.id and table[self.id].name, split=self.split and table[self.split].name)
