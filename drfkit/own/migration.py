"""The schema of a model of format 1, which saved only the names of its features and classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..datasets.scaling import Scaling
from .schema import Column, Schema
from .structural_features import OTHER_GRAPH


def _target(classes: Sequence[str]) -> Column:
    return Column("label", "target", "category" if classes else "number", tuple(classes))


def schema_of_nodes(features: Sequence[str], classes: Sequence[str], scaling: Scaling | None) -> Schema:
    """It has no fill values, so a blank takes the mean of the table at hand, as it did."""
    from_edges = features[0] == "log degree" and features[-1].startswith("eigenvector ")
    columns: dict[str, Column] = {}
    for feature, centre in zip(features, scaling[0] if scaling else [0.0] * len(features), strict=True):
        name, is_category, category = feature.partition(" = ")
        if is_category:
            so_far = columns[name].categories if name in columns else ()
            columns[name] = Column(name, "feature", "category", (*so_far, category))
        elif (name := feature.removesuffix(" is missing")) in columns:
            columns[name] = replace(columns[name], marks_blanks=True)
        else:
            columns[feature] = Column(
                feature, "feature", "edges" if from_edges else "number", centre=centre * from_edges
            )
    return Schema("nodes", "class", (*columns.values(), replace(_target(classes), type="category")))


def schema_of_molecules(classes: Sequence[str], outputs: int) -> Schema:
    """A table gave it one target: these classes, or without any a quantity."""
    if not classes and outputs > 1:  # it was trained on a benchmark's molecules
        return Schema("molecules", "", ())
    return Schema("molecules", "class" if classes else "regression", (_target(classes),))


def check_same_graph(schema: Schema, values: dict[str, np.ndarray]) -> None:
    """It kept no positions, but the means of its degrees and return chances tell its graph from another."""
    local = [column for column in schema.features if column.centre and column.name.startswith(("log", "return"))]
    same = values.keys() == set(schema.feature_names)
    if not same or not np.allclose([values[c.name].mean() for c in local], [c.centre for c in local], 1e-5, 1e-7):
        raise ValueError(f"These are not the edges of training. {OTHER_GRAPH}")
