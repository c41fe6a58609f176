"""`read_graph`: the user's own graph or molecules."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import checks, graphs
from ..datasets.graph_set import GraphSet
from ..datasets.scaling import scaling_of
from ..datasets.splits import MASKS
from . import columns
from .choices import Choices, names_of
from .delimited import read_table
from .edges import ENDS, IDS, Ends, as_ids, check_ids, describe_edges, edge_index_of, find_ends, find_id, ids_of_ends
from .features import feature_matrix
from .migration import check_same_graph
from .molecules import names_smiles, read_molecules
from .networks import network_of, tables_of
from .schema import Column, Schema
from .structural_features import Positions, local_features
from .table import Cells, Table, plain_name, table_of_frame
from .targets import holds_names, unit_of_target


@contextlib.contextmanager
def _about(what: str, source: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the {what}{f' {source}' if isinstance(source, str | Path) else ''}: {error}") from None


def _schema_of(model: Any) -> Schema | None:
    if model is not None and not (schema := Schema.of(model)):
        raise ValueError("like must be a model that was trained on data from read_graph: only that knows its columns.")
    return None if model is None else schema


def _names(trained: Schema | None, role: str) -> list[str]:
    return [column.name for column in trained.with_role(role)] if trained else []


def _pairs(ends: Any, trained: Schema | None) -> list[Sequence[str]]:
    """The names that an edge's two ends may go by."""
    if ends is not None and len(names_of(ends)) != 2:
        raise ValueError(f"ends must name two different columns, not {ends!r}.")
    remembered = _names(trained, "end")
    return [names_of(ends)] if ends else [*[remembered] * bool(remembered), *ENDS]


def _heads_edges(pairs: Sequence[Sequence[str]], row: Collection[str]) -> bool:
    return names_smiles(row) or any(all(plain_name(end) in row for end in pair) for pair in pairs)


def _holds_molecules(table: Table, pairs: Sequence[Sequence[str]]) -> bool:
    """A table of molecules may have columns called source and target too."""
    has_ends = any(all(table.find(end) is not None for end in pair) for pair in pairs)
    return table.find("smiles") is not None or (not has_ends and names_smiles([*map(plain_name, table.columns)]))


def _of_the_ends(ends: Ends, choices: Choices) -> Table:
    """A node table for edges that came without one."""
    if needed := [*choices.labels, *(choices.features or ()), *filter(None, [choices.split, choices.id])]:
        raise ValueError(f"there is none, so there is no column {needed[0]!r}. Pass nodes.")
    return table_of_frame(pd.DataFrame({"id": ids_of_ends(as_ids(*ends))}))


def _with_header(table: Table, header: bool, ends: Ends, trained: Schema | None) -> Table:
    """The node table under its first row, if that is a header of names that nothing pointed to."""
    if table.headed or not len(table):
        return table
    if not header:
        if trained and len(table.columns) > (most := sum(column.type != "edges" for column in trained.columns)):
            raise ValueError(f"it has no header and {len(table.columns)} columns, but the model's table had {most}.")
        return table
    first = table.first_row()
    if not table.separator or any(first[0] in cells.texts for cells in ends) or first[0].isdecimal():
        raise ValueError(
            f"it seems to have no header: it begins {first[:4]}. Pass header=False to read the id from the first "
            "column and the label from the last."
        )
    return table.under_first_row()


def _default_label(table: Table, ids: Cells, choices: Choices) -> tuple[str, ...]:
    """The last column if there is no header. Otherwise the one called label, unless it is a caption, as Gephi's is."""
    label = table.find("label") if table.headed else list(table)[-1]
    if label is None or label.name in (ids.name, *choices.ignore):
        return ()
    caption = label.texts == ids.texts or (holds_names(label) and unit_of_target(label, choices) is None)
    return () if caption or not any(label.texts) else (label.name,)


def _from_the_edges(
    schema: Schema, trained: bool, edge_index: Tensor, ids: list[str]
) -> tuple[Schema, dict[str, np.ndarray]]:
    values, positions = local_features(edge_index, len(ids)), schema.positions or Positions.of(edge_index, ids)
    values |= positions.on(edge_index, ids)
    if trained and not schema.positions:
        check_same_graph(schema, values)
    if trained:
        return schema, values
    made = (Column(name, "feature", "edges", note="made from the edges, for want of others") for name in values)
    return replace(schema, columns=(*schema.columns, *made), positions=positions), values


def _with_scales(schema: Schema, x: Tensor) -> Schema:
    """As a search will scale them."""
    if not (scaling := scaling_of(x, every_column=True)):
        return schema
    scales = dict(zip(schema.feature_names, zip(*scaling, strict=True), strict=True))
    scaled = [
        replace(column, centre=scales[column.name][0], spread=scales[column.name][1])
        if column.role == "feature" and column.type != "category"
        else column
        for column in schema.columns
    ]
    return replace(schema, columns=tuple(scaled))


def _graph(contents: columns.Contents, trained: bool, edge_index: Tensor, ids: list[str]) -> Data:
    schema, values, y, class_names, part = contents
    if schema.featureless or not schema.features:
        schema, values = _from_the_edges(schema, trained, edge_index, ids)
    x = torch.from_numpy(feature_matrix(schema.features, values, len(ids)))
    return Data(
        x=x,
        edge_index=edge_index,
        y=torch.from_numpy(y),
        **{name: torch.from_numpy(part == which) for which, name in enumerate(MASKS) if (part == which).any()},
        node_ids=ids,
        class_names=class_names,
        feature_names=schema.feature_names,
        standardise=True,
        schema=schema if trained else _with_scales(schema, x),
    )


def read_graph(
    edges: Any,
    nodes: Any = None,
    label: str | Sequence[str] | None = None,
    *,
    id: str | None = None,
    ends: Sequence[str] | None = None,
    features: Collection[str] | None = None,
    ignore: Collection[str] = (),
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    split: str | None = None,
    header: bool = True,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    like: Any = None,
) -> Data | GraphSet:
    """A graph for `search` and `diagnose`, or a set of molecules. Its `schema` shows how each column was read.

    edges:        a table with source and target, or with smiles; a networkx graph; a .gml, .graphml or .gexf file
    nodes:        a table with id, any features, and the label; its order is kept. A table is a path or a DataFrame
    label:        the column to predict, or several; by default "label". An empty cell means "predict this"
    id, ends:     other names for the column id, and for (source, target)
    features:     the columns to use, by default all that are fit to. With none, features are made from the edges
    ignore:       columns to leave out
    categorical:  columns whose values are categories or classes, exactly as they are written
    numeric:      columns whose numbers are quantities
    split:        a column of train, val and test; one called split is found by itself
    header:       False if a table may lack one. The id is then its first column, and the label its last
    decimal:      "." or ",", where the numbers leave it open
    like:         a trained model, by whose schema the tables are read

    A graph also has `node_ids`, `class_names` and `feature_names`.
    """
    choices = Choices(
        labels=names_of(label),
        id=id,
        features=None if features is None else names_of(features),
        categorical=names_of(categorical),
        numeric=names_of(numeric),
        ignore=names_of(ignore),
        split=split,
        decimal=decimal,
    )
    trained = _schema_of(like)
    header, pairs = checks.flag("header", header) and (not trained or trained.header), _pairs(ends, trained)

    with _about("table" if nodes is None else "edge table", edges):
        if (network := network_of(edges, encoding, "label" in map(plain_name, choices.labels))) is not None:
            edge_table, node_table = tables_of(network)
        else:
            edge_table, node_table = read_table(edges, functools.partial(_heads_edges, pairs), encoding, header), None
        of_molecules = network is None and nodes is None and not ends and _holds_molecules(edge_table, pairs)
        if trained and (trained.rows == "molecules") != of_molecules:
            raise ValueError(f"the model needs {'a graph, not molecules' if of_molecules else 'one table of smiles'}.")
        if of_molecules:
            return read_molecules(edge_table, choices, trained)
    if nodes is not None:
        names = [id] if id else [*IDS, "name", *(choices.labels or ["label"]), *_names(trained, "id")]
        with _about("node table", nodes):
            node_table = read_table(nodes, lambda row: any(plain_name(n) in row for n in names), encoding, header)

    with _about("edge table", edges):
        first_column = set(next(iter(node_table)).texts) if node_table else set()
        edge_table, links = find_ends(edge_table, pairs, bool(ends), header, first_column)
        edge_columns, is_edge = describe_edges(edge_table, links)
    with _about("node table", nodes):
        node_table = _of_the_ends(links, choices) if node_table is None else node_table
        node_table = _with_header(node_table, header, links, trained)
        choices = choices.spelled_as_in(node_table)
        usual = [*_names(trained, "id"), *IDS] if node_table.headed else ["column 1"]
        key = node_table[choices.id] if choices.id else find_id(node_table, links, choices.labels, usual)
        source, target, key = as_ids(*links, key)
        check_ids(key, (source, target))
    with _about("edge table", edges):
        edge_index = torch.from_numpy(edge_index_of((source, target), key.rows().tolist())[:, is_edge])
    with _about("node table", nodes):
        if trained:
            contents = columns.apply(node_table, trained, choices)
        else:
            choices = replace(choices, labels=choices.labels or _default_label(node_table, key, choices))
            contents = columns.decide(node_table, "nodes", {"id": key}, choices)
            contents = contents._replace(schema=replace(contents.schema, edge_columns=edge_columns, header=header))
    return _graph(contents, bool(trained), graphs.undirected(edge_index, len(key)), key.rows().tolist())
