"""A table of SMILES as a set of graphs."""

import contextlib
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..datasets.graph_set import GraphSet, flatten
from ..datasets.molecules import from_molecule, parse_smiles
from . import columns
from .choices import Choices, last_word
from .parts import split_columns
from .schema import Schema, listed
from .table import Cells, Table, is_unnamed, plain_name


def names_smiles(plain_names: Collection[str]) -> bool:
    return any(name.startswith("smiles") or name.endswith("smiles") for name in plain_names)


def _smiles(table: Table) -> Cells:
    candidates = [cells for cells in table if names_smiles([plain_name(cells.name)])]
    if len(candidates) > 1 and table.find("smiles") is None:
        raise ValueError(f"call the one to use smiles: {listed([cells.name for cells in candidates])}.")
    return candidates[0] if len(candidates) == 1 else table["smiles"]


def _key(table: Table, choices: Choices, smiles: Cells, trained: Schema | None) -> Cells:
    if choices.id:
        return table[choices.id]
    free = [cells for cells in table if cells.name not in choices.labels]
    names = [*(plain_name(column.name) for column in (trained.with_role("id") if trained else ())), "id", "name"]
    usual = [cells for name in names for cells in free if plain_name(cells.name) == name]
    distinct = [cells for cells in free if last_word(cells.name) == "id" and 2 * len(cells.texts) > len(cells)]
    return [*usual, *distinct, smiles][0]


def _default_label(table: Table, choices: Choices, keys: Collection[str]) -> tuple[str, ...]:
    taken = {*keys, *choices.ignore, *(cells.name for cells in split_columns(table, choices))}
    others = [name for name in table.columns if name not in taken and not is_unnamed(name)]
    usual = [name for name in others if len(others) == 1 or plain_name(name) in ("label", "target")]
    if others and not usual:
        raise ValueError(f"there are several columns to predict. Set label to one of: {', '.join(others)}.")
    return tuple(usual[:1])


def _scaffold(molecule: Any) -> str:
    """Bemis and Murcko's: the rings and what links them. A molecule with no ring is its own scaffold."""
    from rdkit import Chem
    from rdkit.Chem.Scaffolds import MurckoScaffold

    core = MurckoScaffold.GetScaffoldForMol(molecule) if molecule.GetRingInfo().NumRings() else molecule
    return Chem.MolToSmiles(core, isomericSmiles=False)


def _parse(smiles: Cells) -> dict[str, tuple[dict[str, np.ndarray], str, str]]:
    """The graph, canonical SMILES and scaffold for each text that RDKit can read."""
    from rdkit import Chem, rdBase

    parsed = {}
    with rdBase.BlockLogs():
        for text in smiles.texts:
            with contextlib.suppress(ValueError):
                molecule = parse_smiles(text)
                parsed[text] = from_molecule(molecule), Chem.MolToSmiles(molecule), _scaffold(molecule)
    if not parsed:
        raise ValueError("RDKit can read none of its SMILES.")
    if skipped := [f"{smiles.place(row)} ({text!r})" for row, text in enumerate(smiles.rows()) if text not in parsed]:
        warnings.warn(f"Left out {len(skipped)} that RDKit cannot read: {listed(skipped)}.", stacklevel=2)
    return parsed


def read_molecules(table: Table, choices: Choices, trained: Schema | None) -> GraphSet:
    if choices.features:
        raise ValueError("features names columns of a node table. A molecule's features come from its SMILES.")
    choices, smiles = choices.spelled_as_in(table), _smiles(table)
    keys = {"id": _key(table, choices, smiles, trained), "smiles": smiles}
    if not trained and not choices.labels:
        choices = replace(choices, labels=_default_label(table, choices, [cells.name for cells in keys.values()]))
    contents = columns.apply(table, trained, choices) if trained else columns.decide(table, "molecules", keys, choices)
    parsed = _parse(smiles)
    kept = np.array([text in parsed for text in smiles.texts])[smiles.codes]
    graphs, canonical, scaffolds = zip(*(parsed[text] for text in smiles.rows()[kept]), strict=True)
    tensors = flatten(graphs, contents.part[kept]) | {"y": torch.from_numpy(contents.y[kept])}
    molecules = GraphSet("molecules", contents.schema.kind or "class", "", tensors)
    molecules.ids, molecules.smiles, molecules.scaffolds = keys["id"].rows()[kept].tolist(), [*canonical], [*scaffolds]
    molecules.class_names, molecules.schema = contents.class_names or None, contents.schema
    return molecules
