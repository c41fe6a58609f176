"""What the package promises as a whole."""

import ast
import importlib.util
import json
from pathlib import Path

import pytest
import torch

import drfkit
from drfkit import plans
from drfkit.runs import read_cell

PACKAGE, RELEASED = Path(drfkit.__file__).parent, Path(__file__).with_name("released")
LAYERS = [
    {"kernels", "locations"},
    {"checks", "storage", "graphs", "rewiring", "encodings", "shells", "metrics"},
    *({name} for name in ("datasets", "own", "models", "training", "nas", "runs", "plans", "reporting")),
    {"launch", "cli", "__main__", "__init__"},
]


def test_imports_run_one_way():
    level = {name: i for i, names in enumerate(LAYERS) for name in names}
    backwards = []
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                targets = {f"{module}.{alias.name}".split(".")[1] for alias in node.names} - {"__version__"}
                backwards += [(str(file), target) for target in targets if level[target] > level[parts[1]]]
    assert backwards == []


def test_a_released_model_gives_the_scores_that_it_gave():
    model = drfkit.MpnnDRF.load(RELEASED / "model-1.pt")
    scores = model(drfkit.datasets.generate(8, 0.5, classes=2, features=4))
    torch.testing.assert_close(scores, torch.tensor(json.loads((RELEASED / "model-1.json").read_text())))


def test_a_released_record_opens_whole_and_still_counts():
    (file,), (run,) = RELEASED.glob("runs/*/*/*.json"), drfkit.load_runs(RELEASED).to_dict("records")
    assert {name: run[name] for name in json.loads(file.read_text())} == json.loads(file.read_text())
    part = {"models": "mpnndrf_paper", "datasets": "demo_homophilic", "tables": "sound"}
    (job,) = plans.node_classification(**part, overrides="epochs=60,patience=30").jobs
    assert read_cell(RELEASED, job.cell)[0]["scores"]["test"] == pytest.approx(run["test"])
