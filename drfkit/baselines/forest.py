"""A random forest on Morgan fingerprints: the model that a network on molecules has to beat."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch

from ..datasets import TRAIN
from ..datasets.molecules import parse_smiles
from ..training.task import Task

RADIUS, BITS, TREES = 2, 2048, 200
LEAST_SHARE = 1e-4  # of the trees' votes, so that a score is finite


def fingerprints(smiles: Sequence[str]) -> sp.csr_array:
    """[molecules, BITS]: how often each atom environment of up to `RADIUS` bonds occurs, hashed."""
    from rdkit import rdBase
    from rdkit.Chem import rdFingerprintGenerator

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=RADIUS, fpSize=BITS)
    with rdBase.BlockLogs():
        rows = [generator.GetCountFingerprintAsNumPy(parse_smiles(text)).astype(np.uint16) for text in smiles]
    return sp.csr_array(np.stack(rows)).astype(np.float32)


def forest_scores(task: Task, x: sp.csr_array, seed: int) -> np.ndarray:
    """[outputs, molecules], as a network's. Each target has a forest on the training molecules that have it."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    settings = {"n_estimators": TREES, "random_state": seed, "n_jobs": torch.get_num_threads()}
    outputs: list[np.ndarray] = []
    for y in task.truth(seed).reshape(x.shape[0], -1).T:
        rows = np.flatnonzero((task.parts[seed] == TRAIN) & ~np.isnan(y))
        if task.kind == "regression":
            outputs.append(RandomForestRegressor(max_features=0.3, **settings).fit(x[rows], y[rows]).predict(x))
            continue
        forest = RandomForestClassifier(**settings).fit(x[rows], y[rows].astype(int))
        shares = np.zeros((task.classes(seed) if task.kind == "class" else 2, x.shape[0]))
        shares[forest.classes_] = forest.predict_proba(x).T
        logits = np.log(shares + LEAST_SHARE)
        outputs += [*logits] if task.kind == "class" else [logits[1] - logits[0]]
    return np.stack(outputs, dtype=np.float32)
