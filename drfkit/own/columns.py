"""A table of nodes or molecules as arrays: by a schema that is decided here, or by a model's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..datasets.splits import TEST
from .choices import Choices
from .features import decide_feature, values_of, with_fill
from .leaks import without_leaks
from .parts import parts_of, split_columns
from .schema import Column, Schema
from .table import Cells, Table
from .targets import decide_targets, read_targets, unit_of_target
from .values import OTHER_MARK, Marks


class Contents(NamedTuple):
    schema: Schema
    values: dict[str, np.ndarray]  # of each feature, by its name in the schema
    y: np.ndarray
    class_names: list[str]
    part: np.ndarray


def decide(table: Table, rows: str, keys: dict[str, Cells], choices: Choices) -> Contents:
    """`keys` has the columns whose roles are settled: the id, and a molecule's SMILES. No test label is consulted."""
    splits = split_columns(table, choices)
    part, labels = parts_of(splits, len(table)), [table[name] for name in choices.labels]
    columns = {cells.name: Column(cells.name, role) for role, cells in keys.items()}
    columns |= {cells.name: Column(cells.name, "split") for cells in splits}
    for name in choices.labels:
        if name in columns or name in (choices.features or ()):
            role = columns[name].role if name in columns else "feature"
            raise ValueError(f"the label {name!r} cannot also be {'a' if role == 'feature' else 'the'} {role}.")
    for cells in table:
        if cells.name not in columns and cells.name not in choices.labels:
            unused = Column(cells.name, "ignored", note="a molecule's features come from its SMILES")
            columns[cells.name] = decide_feature(cells, table, keys["id"], choices) if rows == "nodes" else unused

    untested = [cells.take(part != TEST) if splits else cells for cells in labels]
    units = [(table[name], column.unit) for name, column in columns.items() if column.type == "number"]
    units += [(cells, unit) for cells in untested if (unit := unit_of_target(cells, choices)) is not None]
    marks = Marks(units)
    decimal = choices.decimal or marks.decimal(table.separator)
    grouped = bool(choices.decimal) or marks.has(decimal and OTHER_MARK[decimal])
    kind, targets = decide_targets(untested, choices, decimal)
    y, class_names = read_targets(labels, targets, kind, decimal, len(table))

    values = {name: values_of(table[name], c, decimal) for name, c in columns.items() if c.role == "feature"}
    others = [
        with_fill(columns[name], values[name]) if name in values else columns[name]
        for name in table.columns
        if name in columns
    ]
    kept = [*(choices.features or ()), *choices.categorical, *choices.numeric]
    others = without_leaks(others, values, y, kind or "class", part != TEST, kept)
    return Contents(
        Schema(rows, kind, (*others, *targets), decimal=decimal, grouped=grouped), values, y, class_names, part
    )


def _labels(table: Table, schema: Schema, named: Sequence[str]) -> list[Cells | None]:
    """A new table need not have the targets, or may have other names for them."""
    if not named:
        return [table.find(target.name) for target in schema.targets]
    if len(named) != len(schema.targets):
        raise ValueError(f"the model has {len(schema.targets)} targets, but label names {len(named)}.")
    by_name = {cells.name: cells for target in schema.targets if (cells := table.find(target.name)) is not None}
    return list(by_name.values()) if by_name.keys() == set(named) else [table[name] for name in named]


def apply(table: Table, schema: Schema, choices: Choices) -> Contents:
    """Read the table as the schema says, or refuse."""
    features = [column for column in schema.features if column.type != "edges"]
    if absent := [column.name for column in features if table.find(column.name) is None]:
        raise ValueError(
            f"the model needs the column {absent[0]!r}, but there are only: {', '.join(table.columns):.300}."
        )
    labels = _labels(table, schema, choices.labels)
    units = [
        (cells, column.unit)
        for column, cells in [*((c, table[c.name]) for c in features), *zip(schema.targets, labels, strict=True)]
        if column.type == "number" and cells is not None
    ]
    decimal = choices.decimal or Marks(units).decimal_like(schema.decimal, schema.grouped, table.separator)
    values = {column.name: values_of(table[column.name], column, decimal) for column in features}
    y, class_names = read_targets(labels, schema.targets, schema.kind, decimal, len(table))
    names = [choices.split] if choices.split else [column.name for column in schema.with_role("split")]
    part = parts_of([cells for name in names if (cells := table.find(name)) is not None], len(table))
    return Contents(schema, values, y, class_names, part)
