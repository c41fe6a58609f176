"""What the package promises as a whole."""

import ast
import importlib.util
import json
import re
from pathlib import Path

import pytest
import torch

import drfkit
from drfkit import plans
from drfkit.runs import read_cell

PACKAGE, RELEASED = Path(drfkit.__file__).parent, Path(__file__).with_name("released")
LAYERS = [  # a module is in that of its longest prefix, and imports only from it and from those before it
    {"kernels", "locations"},
    {"checks", "graphs", "rewiring", "encodings", "storage", "registry", "progress", "settings"},
    {"metrics", "datasets"},
    {"own"},
    {"layers", "drew", "training"},
    {"mpnndrf", "baselines", "rival_searches"},
    {"searching"},
    {"runs"},
    {"reporting"},
    {"own.diagnosis", "own.diagnosis_figure", "own.fitting", "own.predicting"},
    {"plans"},
    {"own.report"},
    {"backlog", "cli", "device_check", "explore", "launch", "tasks", "__init__", "__main__"},
]
LEVELS = {prefix: level for level, prefixes in enumerate(LAYERS) for prefix in prefixes}


def level_of(module):
    prefixes = [prefix for prefix in LEVELS if f"{module}.".startswith(f"drfkit.{prefix}.")]
    assert prefixes, f"Give {module} a place in LAYERS."
    return LEVELS[max(prefixes, key=len)]


def imports(file):
    package = ".".join(file.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names if alias.name != "__version__")


def test_imports_run_one_way():
    backwards = []
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        ours = (name for name in imports(file) if name.startswith("drfkit."))
        backwards += [f"{module} imports {name}" for name in ours if level_of(name) > level_of(module)]
    assert not backwards, "\n".join(backwards)


def test_runs_and_reporting_name_no_experiment():
    shipped = [name for name, each in plans.EXPERIMENTS.items() if each.grid.__module__.startswith("drfkit.")]
    files = {*PACKAGE.glob("runs/*.py"), *PACKAGE.glob("reporting/*.py")} - {PACKAGE / "runs/migration.py"}
    assert shipped
    assert files
    pattern = re.compile(rf"\b(?:{'|'.join(shipped)})\b")
    assert [(file.name, name) for file in files for name in pattern.findall(file.read_text(encoding="utf-8"))] == []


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
