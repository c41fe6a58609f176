"""Real benchmark data, generated graphs for demos and tests, and the ways to split a graph's nodes."""

from .catalogue import CATALOGUE, canonical, load, missing_files, require, title
from .generated import generate
from .graph_set import GraphSet
from .source import MissingData, Source
from .splits import SPLITS, TEST, TRAIN, VAL, split_nodes

__all__ = [
    "CATALOGUE",
    "SPLITS",
    "TEST",
    "TRAIN",
    "VAL",
    "GraphSet",
    "MissingData",
    "Source",
    "canonical",
    "generate",
    "load",
    "missing_files",
    "require",
    "split_nodes",
    "title",
]
