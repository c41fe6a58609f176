"""ZINC 12k (Irwin et al., 2012; the subset of Dwivedi et al., JMLR 2023), and the targets of synthetic ZINC."""

from pathlib import Path
from typing import Any

import numpy as np

from .graph_set import PARTS, check_statistics, flatten
from .pickles import unpickle
from .source import Source, Tensors

STATISTICS = ((12000,), 23.16, 49.83)

# y = f(x_u + x_v), with both drawn from (0, high).
FUNCTIONS = {"tanh": (np.tanh, 1.0), "exp": (np.exp, 1.0), "exp_wide": (np.exp, 1.5)}


def additive_error(name: str, grid: int = 400, relative: bool = True) -> float:
    """The MAE of the best a(x_u) + b(x_v), by alternating medians: what no mixing at all can achieve."""
    function, high = FUNCTIONS[name]
    values = (np.arange(grid) + 0.5) / grid * high
    residual = y = function(values[:, None] + values)
    for axis in (0, 1) * 20:
        residual = residual - np.median(residual, axis, keepdims=True)
    return float(np.abs(residual).sum() / (np.abs(y).sum() if relative else y.size))


def _molecule(molecule: dict[str, Any]) -> dict[str, Any]:
    bonds = molecule["bond_type"]().numpy()
    edges = {"edge_index": np.argwhere(bonds).astype(np.int32), "edge_attr": bonds[bonds != 0]}
    return edges | {
        "x": molecule["atom_type"]().view(-1, 1),
        "y": molecule["logP_SA_cycle_normalized"]().float().view(1, 1),
    }


def _read(raw: Path) -> Tensors:
    parts = []
    for part in PARTS:
        every = unpickle(raw / f"{part}.pickle", lazy=True)  # one molecule in twenty is wanted
        parts.append([every[int(i)] for i in (raw / f"{part}.index").read_text().strip().strip(",").split(",")])
    graphs = (_molecule(molecule) for part in parts for molecule in part)
    return check_statistics(flatten(graphs, np.repeat(range(3), list(map(len, parts)))), *STATISTICS)


_ARCHIVE = "https://www.dropbox.com/s/feo9qle74kg48gy/molecules.zip?dl=1"
_INDEX = (
    "https://raw.githubusercontent.com/graphdeeplearning/benchmarking-gnns/b6c407712fa576e9699555e1e035d1e327ccae6c"
)
_FILES = {f"{part}.pickle": _ARCHIVE for part in PARTS}
_FILES |= {f"{part}.index": f"{_INDEX}/data/molecules/{part}.index" for part in PARTS}
SOURCE = Source("zinc", "ZINC", "regression", "ZINC/raw", _FILES, _read)
