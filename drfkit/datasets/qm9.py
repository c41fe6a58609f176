"""QM9 (Ramakrishnan et al., 2014), as Brockschmidt processed and split it for GNN-FiLM (ICML 2020)."""

import gzip
import json
from pathlib import Path

import numpy as np

from .graph_set import check_statistics, flatten
from .source import Source, Tensors

# The columns of y, which are standardised, each with its chemical accuracy in those units. A thirteenth is unused.
CHEMICAL_ACCURACY = {
    "mu": 0.066513725,
    "alpha": 0.012235489,
    "HOMO": 0.071939046,
    "LUMO": 0.033730778,
    "gap": 0.033486113,
    "R2": 0.004278493,
    "ZPVE": 0.001330901,
    "U0": 0.004165489,
    "U": 0.004128926,
    "H": 0.00409976,
    "G": 0.004527465,
    "Cv": 0.012292586,
}
BOND_TYPES = 4
TRAINING_MOLECULES = 110_462
STATISTICS = ((130_462, 130_484), 18.03, 37.3)  # a rebuilt training file has 22 molecules more
ORIGIN = "https://raw.githubusercontent.com/microsoft/tf-gnn-samples/ff14b96ad97be3dc0c6829d2ad54a63e10779a94/data/qm9"
FILES = ("train.jsonl.gz", "valid.jsonl.gz", "test.jsonl.gz")


def _molecule(line: bytes) -> dict[str, np.ndarray]:
    molecule = json.loads(line)
    bonds = np.array(molecule["graph"], np.int32).reshape(-1, 3)  # source, type from 1, target
    return {
        "x": np.array(molecule["node_features"], np.float32),
        "edge_index": bonds[:, [0, 2, 2, 0]].reshape(-1, 2),
        "edge_type": (bonds[:, 1] - 1).repeat(2).astype(np.uint8),
        "y": np.array(molecule["targets"], np.float32).reshape(1, -1),
    }


def _read(raw: Path) -> Tensors:
    parts = [gzip.decompress((raw / file).read_bytes()).splitlines() for file in FILES]
    graphs = (_molecule(line) for lines in parts for line in lines)
    return check_statistics(flatten(graphs, np.repeat(range(3), list(map(len, parts)))), *STATISTICS)


SOURCE = Source("qm9", "QM9", "qm9", "qm9", {file: f"{ORIGIN}/{file}" for file in FILES}, _read)
