"""Molecules as graphs, with the nine atom features and three bond features of the Open Graph Benchmark."""

import re
from typing import Any

import numpy as np

ATOM_VALUES = (119, 5, 12, 12, 10, 6, 6, 2, 2)
BOND_VALUES = (5, 6, 2)
HALOPERIDOL = "OC1(CCN(CCCC(=O)c2ccc(F)cc2)CC1)c1ccc(Cl)cc1"  # a long molecule, for pictures


def parse_smiles(smiles: str) -> Any:
    """An RDKit molecule. RDKit itself stops at a space, and takes the rest for a name; only CXSMILES may have one."""
    from rdkit import Chem

    molecule = None if re.search(r"\s[^\s|]", smiles.strip()) else Chem.MolFromSmiles(smiles)
    if molecule is None or not molecule.GetNumAtoms():
        raise ValueError(f"{smiles!r} is not a SMILES string that RDKit can read.")
    return molecule


def from_smiles(smiles: str) -> dict[str, np.ndarray]:
    return from_molecule(parse_smiles(smiles))


def from_molecule(molecule: Any) -> dict[str, np.ndarray]:
    """x, edge_index [edges, 2] and edge_attr. A value outside a feature's range takes its last number."""
    from rdkit import Chem

    hybrid, order = Chem.HybridizationType, Chem.BondType
    hybrids = {kind: i for i, kind in enumerate((hybrid.SP, hybrid.SP2, hybrid.SP3, hybrid.SP3D, hybrid.SP3D2))}
    orders = {kind: i for i, kind in enumerate((order.SINGLE, order.DOUBLE, order.TRIPLE, order.AROMATIC))}
    atoms = [
        (
            atom.GetAtomicNum() - 1,
            atom.GetChiralTag(),
            atom.GetTotalDegree(),
            atom.GetFormalCharge() + 5,
            atom.GetTotalNumHs(),
            atom.GetNumRadicalElectrons(),
            hybrids.get(atom.GetHybridization(), -1),
            atom.GetIsAromatic(),
            atom.IsInRing(),
        )
        for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))  # GetAtoms() is much slower
    ]
    bonds = [
        (
            bond.GetBeginAtomIdx(),
            bond.GetEndAtomIdx(),
            orders.get(bond.GetBondType(), -1),
            bond.GetStereo(),
            bond.GetIsConjugated(),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]

    def within(values: np.ndarray, counts: tuple[int, ...]) -> np.ndarray:
        return np.where((values >= 0) & (values < counts), values, np.subtract(counts, 1)).astype(np.uint8)

    table = np.array(bonds, np.int32).reshape(-1, 5)
    return {
        "x": within(np.array(atoms, np.int32), ATOM_VALUES),
        "edge_index": table[:, [0, 1, 1, 0]].reshape(-1, 2),
        "edge_attr": within(table[:, 2:], BOND_VALUES).repeat(2, axis=0),
    }
