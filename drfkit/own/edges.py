"""Which columns hold an edge's ends and a node's id, and how the two tables meet."""

import itertools
import re
import warnings
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from .choices import ID_WORDS, last_word
from .schema import Column
from .table import Cells, Table, is_unnamed, plain_name
from .values import whole_number

ENDS = (("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"), ("id1", "id2"), ("u", "v"))
IDS = ("id", "nodeid", "node")
WIDEST = 5  # columns of an edge list without a header
NAME_THE_ENDS = "Name the two columns of an edge's ends in ends, or pass header=False if there is no header."

Ends = tuple[Cells, Cells]


def _share_of_numbers(texts: Collection[str]) -> float:
    return sum(whole_number(text) is not None for text in itertools.islice(texts, 1000)) / min(len(texts) or 1, 1000)


def _begins_with_an_edge(table: Table, node_ids: Collection[str]) -> bool | None:
    """Or with a header. None if nothing tells."""
    first, (source, target, *_) = table.first_row()[:2], table
    if any(text in node_ids or source.holds(text).sum() + target.holds(text).sum() > 1 for text in first):
        return True
    if any(map(whole_number, first)):
        return True
    rest = {*source.texts, *target.texts} - set(first)
    return False if node_ids or (rest and _share_of_numbers(rest) > 0.6) else None


def _check_first_two(table: Table) -> None:
    """Without a header the ends come first, unless another pair of columns plainly shares more of its values."""
    texts = {cells.name: set(cells.texts) for cells in itertools.islice(table, 3)}
    first, second, *third = texts.values()
    ragged = third and "" in third[0] and third[0] & (first | second)
    if ragged or len(table.columns) > WIDEST or (third and len(table) > 2 and first | second <= {"0", "1"}):
        raise ValueError("it looks like an adjacency list or matrix. Write a row for each edge, or pass ends.")
    shared = {(a, b): len(texts[a] & texts[b]) / len(texts[a] | texts[b]) for a, b in itertools.combinations(texts, 2)}
    (usual, *_), likeliest = shared, max(shared, key=shared.__getitem__)
    if len(table) > 20 and shared[likeliest] > max(0.3, 2 * shared[usual]):
        raise ValueError(f"it has no header, and its ends seem to be {likeliest} rather than the first two. Pass ends.")


def find_ends(
    table: Table, pairs: Sequence[Sequence[str]], named: bool, header: bool, node_ids: Collection[str]
) -> tuple[Table, Ends]:
    """The table, under its header if that only now turns out to be one, and the first of the `pairs` that it has."""

    def present() -> Sequence[str] | None:
        return next((pair for pair in pairs if all(table.find(end) is not None for end in pair)), None)

    # A model may remember "column 1" and "column 2", which any table has until its header is known.
    if header and not table.headed and len(table) and len(table.columns) > 1 and not (named and present()):
        if (is_edge := _begins_with_an_edge(table, node_ids)) is None:
            raise ValueError(f"its first row, {table.first_row()[:4]}, may be a header or an edge. {NAME_THE_ENDS}")
        if not is_edge:
            below = table.take(np.arange(len(table)) > 0)
            under_a_title = len(below) and _begins_with_an_edge(below, ()) is False
            table = (below if under_a_title else table).under_first_row()
    if not (pair := present()):
        pair = [name for name in table.columns if not is_unnamed(name)]
        of_nodes = table.find("label", "class") is not None
        if named or len(pair) < 2 or (table.headed and (len(pair) > 2 or of_nodes)):
            wanted = " and ".join(pairs[0])
            raise ValueError(f"it has no columns {wanted}, but {', '.join(table.columns):.200}. {NAME_THE_ENDS}")
        _check_first_two(table)
    source, target = table[pair[0]], table[pair[1]]
    for row in table.above:
        if 1 < len(row) <= len(table.columns) and any(text in source.texts or text in target.texts for text in row[:2]):
            raise ValueError(f"the row {row[:4]} looks like an edge, but stands above the others. {NAME_THE_ENDS}")
    if (loose := source.holds("") | target.holds("")).any():
        raise ValueError(f"{source.place(loose.argmax())} has an edge with only one end.")
    return table, (source, target)


def describe_edges(table: Table, ends: Ends) -> tuple[tuple[Column, ...], np.ndarray]:
    """Each column's role, and which rows are edges: all but those of weight 0."""
    kept, notes = np.ones(len(table), bool), {}
    if (weight := table.find("weight")) is not None and weight not in ends:
        zero = np.array([bool(re.fullmatch(r"-?0+(?:[.,]0*)?(?:e[+-]?0+)?", text)) for text in weight.texts], bool)
        kept = ~zero[weight.codes]
        notes[weight.name] = "edge weights are not used" + f"; {(~kept).sum():,} rows of weight 0 are no edges" * bool(
            zero.any()
        )
        if zero.any():
            warnings.warn(f"Left out {(~kept).sum():,} edges of weight 0.", stacklevel=2)
        if re.search(r"(?m)^-0*[.,]?0*[1-9]", weight.lines):
            warnings.warn("Edges of negative weight count as any others do: weights are not used.", stacklevel=2)
    columns = [Column(cells.name, "end") for cells in ends]
    columns += [
        Column(cells.name, "ignored", note=notes.get(cells.name, "edge weights and attributes are not used"))
        for cells in table
        if cells not in ends
    ]
    return tuple(columns), kept


def as_ids(*columns: Cells) -> Sequence[Cells]:
    """Ids are text. But where all are whole numbers, 7.0 is 7: programs write them so once they hold them as floats."""
    floats = [text for cells in columns for text in cells.texts if text and not text.lstrip("-").isdecimal()]
    for text in floats:
        if re.fullmatch(r"\d[.,]\d{4,5}E\+(?:1[1-9]|[2-9]\d)", text):
            where = next(cells for cells in columns if text in cells.texts).quote(text)
            raise ValueError(f"{where} is a long id that a spreadsheet has rounded. Save the column as text.")
    if not floats or not all(map(whole_number, floats)):
        return columns
    return [cells.changed(lambda text: text if text.isdecimal() else whole_number(text) or text) for cells in columns]


def find_id(table: Table, ends: Ends, excluded: Collection[str], usual: Sequence[str]) -> Cells:
    """The first of the `usual` columns, unless the edges hardly use it and another that could be an id has them all."""

    def share(cells: Cells) -> float:
        source, target, ids = as_ids(*ends, cells)
        used = {*source.texts, *target.texts}
        return len(used.intersection(ids.texts)) / len(used) if used else 1

    free = [cells for cells in table if cells.name not in excluded]
    first = next((cells for name in usual for cells in free if plain_name(cells.name) == plain_name(name)), None)
    if first is not None and share(first) >= 0.5:
        return first
    for candidates in (
        [cells for cells in free if last_word(cells.name) in ID_WORDS],
        [cells for cells in free if is_unnamed(cells.name)][:1],
        [cells for cells in free if plain_name(cells.name) == "name"],
        free[:1],
    ):
        fitting = [cells for cells in candidates if len(cells.texts) == len(cells) and share(cells) == 1]
        if len({tuple(cells.texts) for cells in fitting}) > 1:
            raise ValueError(f"name the column of node ids in id, one of: {', '.join(c.name for c in fitting)}.")
        if fitting and first is not None:
            warnings.warn(f"The edges use the ids of {fitting[0].name!r}, not of {first.name!r}.", stacklevel=2)
        if fitting:
            return fitting[0]
    first = next((cells for cells in free if share(cells) >= 0.5), None) if first is None else first
    if first is None:
        raise ValueError(f"name the column of node ids in id, one of: {', '.join(table.columns):.300}.")
    return first


def ids_of_ends(ends: Sequence[Cells]) -> list[str]:
    """In the order in which they first appear."""
    source, target = ends
    return pd.unique(np.stack([source.rows(), target.rows()], axis=1).ravel()).tolist()


def check_ids(ids: Cells, ends: Ends) -> None:
    if not len(ids):
        raise ValueError("there are no nodes.")
    if (bad := ids.holds("") | pd.Index(ids.codes).duplicated()).any():
        text = ids.texts[ids.codes[bad.argmax()]]
        raise ValueError(f"{ids.place(bad.argmax())} " + (f"repeats the id {text!r}." if text else "has no id."))
    last = ids.texts[ids.codes[-1]]
    if plain_name(last) in ("total", "sum", "grandtotal") and not any(last in cells.texts for cells in ends):
        raise ValueError(f"{ids.place(-1)} looks like a row of totals. Remove it or, if it is a node, move it up.")


def edge_index_of(ends: Ends, ids: list[str]) -> np.ndarray:
    known = pd.Index(ids, dtype=object)
    edge_index = np.stack([known.get_indexer(pd.Index(cells.texts, object))[cells.codes] for cells in ends])
    if len(unknown := np.argwhere(edge_index.T < 0)):
        row, cells = unknown[0, 0], ends[unknown[0, 1]]
        raise ValueError(
            f"{cells.place(row)} has an edge to {cells.texts[cells.codes[row]]!r}, which the node table lacks. "
            "Ids are compared as text."
        )
    return edge_index
