"""A networkx graph, or a file of GML, GraphML or GEXF, as an edge table and a node table."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import pandas as pd
from torch import Tensor

from .delimited import read_text
from .table import Table, plain_name, table_of_frame, text_of

DRAWING = ("viz", "graphics")  # where GEXF and GML keep a node's place and colour


def _parse_gml(text: str, label_is_target: bool) -> nx.Graph:
    """Nodes go by their labels, as in networkx, if each has a different one."""
    # networkx refuses an edge that is listed twice, as several much-used files have them, unless it is a multigraph.
    graph = nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1), label=None)
    labels = nx.get_node_attributes(graph, "label")
    if label_is_target or len(set(map(text_of, labels.values())) - {""}) < len(graph):
        return graph
    for attributes in graph.nodes.values():
        del attributes["label"]
    return nx.relabel_nodes(graph, labels)


def network_of(source: Any, encoding: str, label_is_target: bool) -> nx.Graph | None:
    """None if the source is a table."""
    if not isinstance(source, str | Path):
        return source if isinstance(source, nx.Graph) else None
    suffix = Path(str(source).lower().removesuffix(".gz")).suffix
    if suffix not in (".gml", ".graphml", ".gexf"):
        return None
    text = read_text(source, encoding)
    try:
        if suffix == ".gml":
            return _parse_gml(text, label_is_target)
        return (nx.read_gexf if suffix == ".gexf" else nx.read_graphml)(io.StringIO(text))
    except (nx.NetworkXException, ParseError, KeyError, TypeError) as error:
        raise ValueError(f"networkx cannot read it as {suffix[1:]}: {error}") from None


def _flat(attributes: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        if isinstance(value, list | tuple | np.ndarray | Tensor):
            entries = (value.detach().cpu().flatten() if isinstance(value, Tensor) else np.ravel(value)).tolist()
            yield from ((f"{name}[{i}]", entry) for i, entry in enumerate(entries))
        elif plain_name(name) != "id" and name not in DRAWING:
            yield str(name), value


def tables_of(graph: nx.Graph) -> tuple[Table, Table]:
    """Attributes are the columns. Where a node or edge lacks one, the default that its file declared stands in."""
    node_default, edge_default = (graph.graph.get(f"{kind}_default", {}) for kind in ("node", "edge"))
    nodes = [{"id": text_of(node)} | dict(_flat(node_default | values)) for node, values in graph.nodes(data=True)]
    edges = [
        dict(_flat(edge_default | values)) | {"source": text_of(u), "target": text_of(v)}
        for u, v, values in graph.edges(data=True)
    ]
    return (
        table_of_frame(pd.DataFrame(edges or {"source": [], "target": []}), "edge"),
        table_of_frame(pd.DataFrame(nodes or {"id": []}, dtype=object), "node"),
    )
