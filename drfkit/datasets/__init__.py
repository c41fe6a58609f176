"""Real benchmark graphs, generated ones for demos and tests, and the ways to split their nodes."""

from .generated import generate
from .nodes import DEMO, REAL, MissingData, data_fingerprint, load, missing_files, require, title
from .splits import SPLITS, TEST, TRAIN, VAL, labels, split_nodes

__all__ = [
    "DEMO",
    "REAL",
    "SPLITS",
    "TEST",
    "TRAIN",
    "VAL",
    "MissingData",
    "data_fingerprint",
    "generate",
    "labels",
    "load",
    "missing_files",
    "require",
    "split_nodes",
    "title",
]
