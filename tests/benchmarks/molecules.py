"""The default search against chemprop and the forest: python -m tests.benchmarks.molecules CHEMPROP [SET ...]

CHEMPROP is the path of that program, in an environment of its own. All get the same three scaffold splits of the
files in `DRFKIT_DATA`/own/molecules. Times are the processor's, from the file of SMILES to the test predictions.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import drfkit
from drfkit.baselines import forest
from drfkit.datasets import TEST
from drfkit.datasets.graph_set import PARTS

TOX21 = "NR-AR NR-AR-LBD NR-AhR NR-Aromatase NR-ER NR-ER-LBD NR-PPAR-gamma SR-ARE SR-ATAD5 SR-HSE SR-MMP SR-p53"
SETS = {
    "ESOL": ("ESOL_delaney-processed.csv", ["measured log solubility in mols per litre"], "rmse"),
    "BBBP": ("BBBP.csv", ["p_np"], "roc_auc"),
    "Tox21": ("tox21.csv", TOX21.split(), "roc_auc"),
}
SEEDS = range(3)


def read(name):
    file, labels, _ = SETS[name]
    return drfkit.read_graph(Path(os.environ["DRFKIT_DATA"], "own", "molecules", file), label=labels)


def chemprop(program, graphs, task, seed):
    """Scores [outputs, molecules] at its defaults, filled in for the test part, and its seconds."""
    table = pd.DataFrame(task.truth(seed).reshape(len(graphs), -1)).add_prefix("y")
    table.insert(0, "smiles", graphs.smiles)
    with tempfile.TemporaryDirectory() as folder:
        table.assign(part=np.array(PARTS)[task.parts[seed]]).to_csv(Path(folder, "in.csv"), index=False)
        kind = "regression" if task.kind == "regression" else "classification"
        options = f"train -i in.csv -o out -t {kind} --splits-column part --pytorch-seed {seed} --target-columns"
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([program, *options.split(), *table.columns[1:]], cwd=folder, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        answers = pd.read_csv(Path(folder, "out", "model_0", "test_predictions.csv"))
    tested = task.parts[seed] == TEST
    assert answers.smiles.tolist() == table.smiles[tested].tolist()
    scores = np.zeros((table.shape[1] - 1, len(graphs)), np.float32)
    scores[:, tested] = answers[table.columns[1:]].T
    return np.concatenate([-scores, scores]) if task.kind == "class" else scores, seconds


def compare(program, name, seed):
    start, metric = time.process_time(), SETS[name][2]
    result = drfkit.search(graphs := read(name), seed, metric=metric)
    task, seconds = result.task, time.process_time() - start
    theirs, their_seconds = chemprop(program, graphs, task, seed)
    trees = forest.forest_scores(task, forest.fingerprints(graphs.smiles), seed)
    scores = {"search": result.scores(), "chemprop": theirs, "forest": trees}
    row = {model: task.score(metric, seed, values) for model, values in scores.items()}
    return {"set": name, "seed": seed} | row | {"search, s": seconds, "chemprop, s": their_seconds}


if __name__ == "__main__":
    runs = pd.DataFrame(compare(sys.argv[1], name, seed) for name in sys.argv[2:] or SETS for seed in SEEDS)
    print(runs.round(3).to_string(), runs.drop(columns="seed").groupby("set").mean().round(3), sep="\n")
