"""What was decided about each column when a table was first read. A model saves it, and `like=` applies it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .structural_features import Positions
from .values import category_key

SHOWN = 12  # of alike columns, or of a column's categories


@dataclass(frozen=True)
class Column:
    name: str
    role: str  # id, smiles, end, feature, target, split or ignored
    type: str = ""  # number, date, category, or for a feature that is made from them, edges
    categories: tuple[str, ...] = ()
    unit: str = ""  # or a date's format
    fill: float | None = None  # for a blank number or date; None takes the mean of the table at hand
    marks_blanks: bool = False  # with a further feature
    centre: float = 0.0
    spread: float = 1.0
    note: str = ""  # why it was left out, or how it is read

    @property
    def feature_names(self) -> list[str]:
        if self.type == "category":
            return [f"{self.name} = {category}" for category in self.categories]
        return [self.name, *[f"{self.name} is missing"] * self.marks_blanks]

    def details(self) -> str:
        parts = [listed(self.categories), f"in {self.unit}" * bool(self.unit)]
        if self.type == "date":
            parts[-1] = "in days" + f", read as {self.unit}" * bool(self.unit)
        if self.marks_blanks and self.fill is not None:
            parts.append(f"blanks become {self.fill:.5g}, and are marked")
        if (self.centre, self.spread) != (0, 1):
            parts.append(f"scaled as (x - {self.centre:.5g}) / {self.spread:.5g}")
        return "; ".join(filter(None, [*parts, self.note]))


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:SHOWN]) + f" and {len(names) - SHOWN:,} more" * (len(names) > SHOWN)


@dataclass(frozen=True, repr=False)
class Schema:
    """It displays as a table: each column's role and type, and what was left out and why."""

    rows: str  # "nodes" or "molecules"
    kind: str  # of the task; "" without a target
    columns: tuple[Column, ...]
    edge_columns: tuple[Column, ...] = ()
    decimal: str | None = None  # None if no number had a mark
    grouped: bool = False  # whether the other mark is known to separate thousands
    header: bool = True
    positions: Positions | None = None  # of a graph without features

    @staticmethod
    def of(data: Any) -> Schema | None:
        return schema if isinstance(schema := getattr(data, "schema", None), Schema) else None

    def with_role(self, role: str) -> list[Column]:
        return [column for column in (*self.columns, *self.edge_columns) if column.role == role]

    @property
    def features(self) -> list[Column]:
        return self.with_role("feature")

    @property
    def targets(self) -> list[Column]:
        return self.with_role("target")

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.features for name in column.feature_names]

    @property
    def featureless(self) -> bool:
        return any(column.type == "edges" for column in self.columns)

    def kind_of(self, labels: np.ndarray) -> str:
        """The task, or "" if these labels [n, targets] are no longer of the form that was read."""
        fits = labels.shape[1] == len(self.targets) and (labels.dtype.kind == "i") == (self.kind == "class")
        return self.kind if fits else ""

    def why_unlabelled(self) -> str:
        if self.targets:
            return f"Every cell of {listed([column.name for column in self.targets])} is empty."
        names = [column.name for column in self.features if column.type != "edges"]
        return f"Set label to one of: {listed(names)}." if names else "To predict, add a column of them, and set label."

    def as_quantities(self, labels: np.ndarray, class_names: Sequence[str]) -> tuple[np.ndarray, Schema]:
        """Labels [n, targets] that were read as classes, as the numbers that they name; and the schema for that."""
        columns = []
        for target, codes in zip(self.targets, labels.T, strict=True):
            names = class_names or target.categories
            values = pd.to_numeric([*map(category_key, names), "nan"], errors="coerce").astype(float)
            if np.isnan(values[:-1]).any():
                raise ValueError(f"A regression needs numbers, but {target.name!r} has the classes {listed(names)}.")
            columns.append(values[np.nan_to_num(codes, nan=-1).astype(int)])
        changed = [Column(c.name, "target", "number") if c.role == "target" else c for c in self.columns]
        return np.stack(columns, axis=1), replace(self, kind="regression", columns=tuple(changed))

    def reads_like(self, trained: Schema) -> bool:
        """Whether a table read by this schema has the features that `trained` would give it."""

        def alike(mine: Column, theirs: Column) -> bool:
            return mine.unit == theirs.unit and (not mine.marks_blanks or theirs.fill in (None, mine.fill))

        same_graph = trained.positions is None or trained.positions == self.positions
        same_mark = None in (self.decimal, trained.decimal) or self.decimal == trained.decimal
        same_names = (self.rows, self.feature_names) == (trained.rows, trained.feature_names)
        same_columns = all(map(alike, self.features, trained.features, strict=False))
        return same_names and same_graph and same_mark and same_columns

    def table(self) -> pd.DataFrame:
        """A row for each column. Many alike ones share a row."""
        rows: list[tuple[str, ...]] = []
        for table, columns in ((self.rows, self.columns), ("edges", self.edge_columns)):
            groups: dict[tuple[str, str, str], list[Column]] = {}
            for column in columns:
                groups.setdefault((column.role, column.type, column.note), []).append(column)
            for (role, kind, note), alike in groups.items():
                if len(alike) > SHOWN or kind == "edges":
                    details = "; ".join(filter(None, [f"{len(alike):,} columns", note]))
                    rows.append((table, f"{alike[0].name}, ..., {alike[-1].name}", role, kind, details))
                else:
                    rows += [(table, column.name, role, kind, column.details()) for column in alike]
        if self.rows == "nodes":
            rows.append(("edges", "(direction)", "ignored", "", "each edge counts once, in both directions"))
        if self.decimal == ",":
            rows.append((self.rows, "(numbers)", "", "", "read with a decimal comma"))
        return pd.DataFrame(rows, columns=["table", "column", "role", "type", "details"])

    def __repr__(self) -> str:
        rows = [list((table := self.table()).columns), *table.to_numpy().tolist()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        return self.table().to_html(index=False, classes="tex2jax_ignore")

    def as_dict(self) -> dict[str, Any]:
        """In the types that `torch.load(weights_only=True)` reads."""
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Schema:
        columns = {name: tuple(Column(**column) for column in saved[name]) for name in ("columns", "edge_columns")}
        fields: dict[str, Any] = saved | columns | {"positions": saved["positions"] and Positions(**saved["positions"])}
        return cls(**fields)
